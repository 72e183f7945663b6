"""The fields of a linear mixed model, and their validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from longcop._base.exceptions import ModelError
from longcop._base.messages import Option
from longcop._base.validation import validate_column_name
from longcop._data.formula import parse_formula
from longcop._modeling.margin import MarginModel
from longcop._modeling.model import ModelDecoder
from longcop._native import core
from longcop.serial import Structure, decode_structure, resolve_structure


@dataclass(frozen=True, init=False)
class MixedModelSpec(MarginModel):
    """The fields of a `MixedModel`, which its data and results refer to.

    Parameters
    ----------
    formula, subject, time, serial, nugget, variance_by
        As for `MixedModel`.
    """

    formula: str
    subject: str
    time: str | None
    serial: Structure
    nugget: bool
    variance_by: str | None

    def __init__(
        self,
        formula: str,
        *,
        subject: str | None = None,
        time: str | None = None,
        serial: Structure | str | None = None,
        nugget: bool | None = None,
        variance_by: str | None = None,
    ) -> None:
        if not isinstance(formula, str):
            raise ModelError(f"The formula must be text, not {type(formula).__name__}.")
        for name, column in (("subject", subject), ("time", time), ("variance_by", variance_by)):
            if column is not None:
                validate_column_name(name, column)
        grouping_column = parse_formula(formula).subject
        if not (subject or grouping_column):
            raise ModelError(
                t"Name the column of subject ids, with {Option('subject')} or a random effect such as (1 | id)."
            )
        if subject and grouping_column and subject != grouping_column:
            raise ModelError(f"The formula groups by {grouping_column!r}, so the subject cannot be {subject!r}.")
        structure = resolve_structure(serial)
        if nugget not in (None, True, False):
            raise ModelError(f"nugget must be True or False, not {nugget!r}.")
        core.check_structure(structure.name, time is not None, bool(nugget))
        vars(self).update(
            formula=formula,
            subject=subject or grouping_column,
            time=time,
            serial=structure,
            nugget=structure.has_nugget if nugget is None else bool(nugget),
            variance_by=variance_by,
        )

    @property
    def _covariates(self) -> list[str]:
        return [*super()._covariates, *filter(None, [self.variance_by])]

    @classmethod
    def _decode_arguments(cls, arguments: dict[str, Any], decode_model: ModelDecoder) -> dict[str, Any]:
        if isinstance(arguments.get("serial"), Mapping):
            arguments["serial"] = decode_structure(arguments["serial"])
        return arguments
