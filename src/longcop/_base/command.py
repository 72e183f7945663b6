"""The declaration of a model's subcommand. It imports no numerical package, since `--help` loads every declaration."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

SERIAL_NAMES = "independent, cs, ar1, toeplitz, exponential, unstructured, matern32, brownian, iou or convolution"


class Command:
    """Base of the object `COMMAND` in a package's `command` module. The subcommand has the package's name."""

    description: ClassVar[str]
    example: ClassVar[str]
    formula_help: ClassVar[str]
    formula_count: ClassVar[int] = 1
    arguments: ClassVar[Mapping[str, Mapping[str, Any]]] = frozendict()
    """The keywords of `add_argument` by flag. A flag that is named like a field of the model sets that field."""
    methods: ClassVar[tuple[str, ...]] = ("reml", "ml")
    """The choices of `--method`, with the default first. `"bayes"` calls the model's `sample`."""
    has_bootstrap: ClassVar[bool] = True
    has_robust: ClassVar[bool] = False
    help_order: ClassVar[int] = 100
    """`--help` lists the subcommands by this number, and then by name."""

    def update_specification(self, specification: dict[str, Any], options: Namespace) -> None:
        """Add the formulas, and any `options` that do not map directly to a model field, to `specification`."""
        if options.formulas:
            specification["formula"] = options.formulas[0]

    def validate_options(self, options: Namespace) -> None:
        """Raise a ModelError for a combination of options that this model cannot use."""

    def fit_model(self, model: Any, data: Any, options: Namespace) -> Any:
        """Fit `model` to `data` by `options.method`. This is not called for `"bayes"`."""
        return model.fit(data, options.method, threads=options.threads)


def get_specified_options(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Return the value of each option in `names` that the user specified."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}
