"""The parameter values of a simulation."""

import math
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError, ModelError
from longcop._base.validation import validate_real
from longcop._data.expression import FormulaState

MAX_LISTED_NAMES = 30


@dataclass(frozen=True, eq=False)
class SpecifiedParameters:
    """The user's parameter `values`, with the names that the model has `requested` and the `truth` that they imply."""

    values: Mapping[str, Any]
    prefix: str = ""
    transforms: dict[str, bytes] = field(default_factory=dict)
    """The pickled state, such as centres and knots, of each transform in the first design."""
    truth: dict[str, Any] = field(default_factory=dict)
    requested: set[str] = field(default_factory=set)

    def with_prefix(self, component_name: str) -> SpecifiedParameters:
        """Return a view of the parameters whose names have the form `component_name: parameter`."""
        return replace(self, prefix=f"{component_name}: ")

    def check_transform_state(self, state: FormulaState) -> None:
        """Raise if the reference levels, centres or knots in `state` change the meaning of the coefficients.

        A fit derives these from each data set, and must still estimate the specified parameters.
        """
        for expression, transform_state in state.items():
            if "levels" in transform_state and any(
                name.startswith(self.prefix) and f"{expression}[T.{transform_state['levels'][0]}]" in name
                for name in self.values
            ):
                raise DataError(
                    f"This design omits the reference level of {expression}, so the coefficients would change meaning."
                )
            pickled_state = pickle.dumps({name: value for name, value in transform_state.items() if name != "levels"})
            if self.transforms.setdefault(self.prefix + expression, pickled_state) != pickled_state:
                raise ModelError(
                    f"{expression.rpartition(':')[0] or expression} differs between designs, so its coefficients would "
                    "change meaning. Use a fixed frame, or specify its constants: I(age - 50), or a spline's knots and "
                    "bounds."
                )

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.values

    def get(self, name: str) -> Any:
        """Return the value of `name`, of any type, or None if it is not specified. Mark `name` as requested."""
        self.requested.add(self.prefix + name)
        return self.values.get(self.prefix + name)

    def get_numbers(self, names: Sequence[str], defaults: Mapping[str, float] | None = None) -> FloatArray:
        """Return the finite values of `names`, using `defaults` for unspecified ones, and record them in `truth`."""
        if missing := [self.prefix + name for name in names if name not in self and name not in (defaults or {})]:
            candidates = set(self.values) - self.requested - {self.prefix + name for name in names}
            close_matches = get_close_matches(missing[0], candidates, 1)
            hint = f" Did you mean {missing[0]!r} instead of {close_matches[0]!r}?" if close_matches else ""
            raise ModelError(f"Missing parameters: {missing[:MAX_LISTED_NAMES]}.{hint}")
        values = [
            validate_real(self.prefix + name, self.get(name)) if name in self else (defaults or {})[name]
            for name in names
        ]
        for name, value in zip(names, values, strict=True):
            if not math.isfinite(value):
                raise ModelError(f"{self.prefix + name} must be finite, not {value}.")
        self.record_truth(dict(zip(names, values, strict=True)))
        return np.array(values)

    def record_truth(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            self.truth.setdefault(self.prefix + name, float(value))

    @property
    def unused_names(self) -> list[str]:
        return [name for name in self.values if name not in self.requested]

    def check_all_used(self) -> None:
        if unused := self.unused_names:
            raise ModelError(
                f"The model has no parameter {unused[0]!r} to specify. "
                f"Its parameters are {sorted(self.requested)[:MAX_LISTED_NAMES]}."
            )
