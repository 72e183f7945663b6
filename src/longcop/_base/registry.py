"""Finds the models' packages and their modules by name, so that no front end imports a model.

Each package in `longcop._models` has a `model` module, whose import registers its model and result classes. It may
also have `plots`, `comparison` and `command` modules.
"""

import os
from importlib import import_module
from types import ModuleType

MODELS_PACKAGE = "longcop._models"


def list_model_packages() -> list[str]:
    """Return the packages' full names. Their `__init__` modules import nothing, which keeps `--help` fast."""
    return [
        f"{MODELS_PACKAGE}.{name}"
        for directory in import_module(MODELS_PACKAGE).__path__
        for name in sorted(os.listdir(directory))  # noqa: PTH208
        if name.isidentifier() and not name.startswith("_")
    ]


def find_module(package: str, name: str) -> ModuleType | None:
    """Import a package's optional module, or return None if it has none of that name."""
    try:
        return import_module(f"{package}.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"{package}.{name}":
            raise
        return None


class Registry[T]:
    """A mapping from the names in saved files and specifications to classes. A lookup imports model packages lazily."""

    def __init__(self) -> None:
        self._classes: dict[str, T] = {}

    def register(self, name: str, cls: T) -> None:
        if self._classes.setdefault(name, cls) is not cls:
            raise TypeError(f"The name {name!r} is already registered for {self._classes[name]}.")

    def find_class(self, name: object) -> T | None:
        if not isinstance(name, str):
            return None
        if name not in self._classes:
            # The package that the name begins with usually defines it, which saves importing the others.
            for package in sorted(list_model_packages(), key=lambda path: not name.startswith(path.split(".")[-1])):
                find_module(package, "model")
                if name in self._classes:
                    break
        return self._classes.get(name)

    def list_names(self) -> list[str]:
        for package in list_model_packages():
            find_module(package, "model")
        return sorted(self._classes)
