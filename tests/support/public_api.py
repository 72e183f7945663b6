"""Lists the objects of the public interface."""

import inspect
from functools import cached_property

import longcop as lc

MODULES = [lc, *(getattr(lc, name) for name in lc.__all__ if inspect.ismodule(getattr(lc, name)))]
EXPORTS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}


def list_public_callables(export):
    """Return a function or class, with the longcop functions behind a class's public members."""
    callables = [export]
    for name in dir(export) if inspect.isclass(export) else ():
        member = inspect.getattr_static(export, name)
        function = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        function = getattr(function, "__func__", function)
        is_public = not name.startswith("_") or name in ("__init__", "__call__")
        if is_public and inspect.isfunction(function) and function.__module__.startswith("longcop"):
            callables.append(function)
    return callables
