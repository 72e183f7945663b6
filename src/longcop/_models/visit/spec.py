"""The fields of a regression at each visit, and their validation."""

from dataclasses import KW_ONLY, dataclass

from longcop._base.exceptions import ModelError
from longcop._base.validation import validate_column_name
from longcop._data.formula import parse_formula
from longcop._modeling.margin import MarginModel
from longcop._models.mixed.model import MixedModel


@dataclass(frozen=True)
class VisitModelSpec(MarginModel):
    """The fields of a `VisitModel`, which its data and results refer to.

    Parameters
    ----------
    formula, subject, time
        As for `VisitModel`.
    """

    formula: str
    _: KW_ONLY
    subject: str
    time: str

    def __post_init__(self) -> None:
        validate_column_name("time", self.time)
        if parse_formula(self._pooled_model.formula).random:
            raise ModelError("A VisitModel has no random effects. For those, use a MixedModel.")

    @property
    def _pooled_model(self) -> MixedModel:
        """The single regression over all visits, whose data the visits partition."""
        return MixedModel(self.formula, subject=validate_column_name("subject", self.subject), time=self.time)
