"""Loads the build of the C++ core that suits this processor."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from longcop._cpu import detect_instruction_set

__all__ = ["INSTRUCTION_SET", "core", "list_instruction_sets"]

_X86_64_LEVELS = {"v4": 4, "v3": 3, "baseline": 0}


def list_instruction_sets() -> list[str]:
    """Return the instruction sets that are installed and that this processor supports, fastest first."""
    installed = [name for name in _X86_64_LEVELS if find_spec(f"longcop._core_{name}")]
    supported = [name for name in installed if _X86_64_LEVELS[name] <= detect_instruction_set()]
    if not supported:
        raise ImportError(
            f"longcop was built for {installed}, which this processor cannot run. Reinstall it on this machine."
        )
    return supported


def _select_instruction_set() -> str:
    supported = list_instruction_sets()
    selected = os.environ.get("LONGCOP_LEVEL") or supported[0]
    if selected not in supported:
        raise ImportError(f"LONGCOP_LEVEL is {selected!r}, but this installation and processor support {supported}.")
    return selected


INSTRUCTION_SET = _select_instruction_set()

if TYPE_CHECKING:
    from longcop import _core as core
else:
    core = import_module(f"longcop._core_{INSTRUCTION_SET}")
