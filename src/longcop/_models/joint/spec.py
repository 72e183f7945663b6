"""The fields of a copula model, and their validation."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from longcop._base.exceptions import ModelError
from longcop._base.messages import Option
from longcop._base.specification import to_arguments
from longcop._base.validation import check_choice
from longcop._data.expression import Expression
from longcop._data.formula import list_term_columns, parse_formula
from longcop._modeling.margin import MarginModel
from longcop._modeling.model import Model, ModelDecoder
from longcop._models.joint.copula_fit import CopulaSpec
from longcop._models.joint.dependence import parse_dependence
from longcop._native import core
from longcop.copulas import FAMILIES, make_fitter

DEFAULT_MARGIN = "mixed"
"""The model name that is used if a margin's JSON object has no `model` key."""


@dataclass(frozen=True)
class CopulaModelSpec(Model):
    """The fields of a `CopulaModel`, without its methods for fitting. See that class for their meanings.

    Attributes
    ----------
    first, second : MixedModel or VisitModel
        The margins.
    copula : str
        The name of the family, or `"auto"`.
    df : float or None
        The t copula's degrees of freedom, or None if they are estimated.
    rotation : int
        The copula's rotation in degrees.
    dependence : str
        The right-hand side of the formula for the link of theta.
    scores : str
        `"marginal"` or `"innovation"`.
    """

    first: MarginModel
    second: MarginModel
    _: KW_ONLY
    copula: str = "gaussian"
    df: float | None = None
    rotation: int = 0
    dependence: str = "1"
    scores: str = "marginal"

    def __post_init__(self) -> None:
        for margin in (self.first, self.second):
            if not isinstance(margin, MarginModel):
                raise ModelError(f"Each margin must be a MixedModel or a VisitModel, not a {type(margin).__name__}.")
        check_choice("copula", self.copula, [*FAMILIES, "auto"])
        check_choice("scores", self.scores, ["marginal", "innovation"])
        if self.copula == "auto" and self.rotation != 0:
            raise ModelError(
                t"{Option('copula', 'auto')} tries every rotation. Omit {Option('rotation')}, or name the family."
            )
        make_fitter("t" if self.copula == "auto" else self.copula, self.rotation, self.df)
        for role in ("subject", "time"):
            first_column, second_column = getattr(self.first, role), getattr(self.second, role)
            if first_column and second_column and first_column != second_column:
                raise ModelError(
                    f"The margins must share their {role} column, but they name {first_column!r} and {second_column!r}."
                )
        core.check_score_type(self.scores == "innovation", bool(self.first.time or self.second.time))
        self._check_outcomes()

    def _check_outcomes(self) -> None:
        dependence_columns = list_term_columns(parse_dependence(self.dependence))
        first, second = parse_formula(self.first.formula), parse_formula(self.second.formula)
        if set(first.response.columns) == set(second.response.columns) and (
            len(set(first.response.columns)) == 1 or first.response.root == second.response.root
        ):
            raise ModelError(f"Both margins model {first.response.text}. A copula joins two different outcomes.")
        for formula, other_formula in ((first, second), (second, first)):
            if len(set(formula.response.columns)) == 1 and formula.response.columns[0] in other_formula.predictors:
                raise ModelError(
                    f"{formula.response.columns[0]!r} is one margin's outcome and the other's predictor. "
                    "Remove it from the predictors: the copula is what relates the outcomes."
                )
            if len(set(formula.response.columns)) == 1 and formula.response.columns[0] in dependence_columns:
                raise ModelError(f"{formula.response.columns[0]!r} is an outcome, so it cannot predict the dependence.")

    @property
    def _covariates(self) -> list[str]:
        return [
            *self.first._covariates,
            *self.second._covariates,
            *list_term_columns(parse_dependence(self.dependence)),
        ]

    @property
    def _margins(self) -> list[MarginModel]:
        """The margins, both with the time column if either names one, so that they sort their rows identically."""
        time = self.first.time or self.second.time
        return [margin if margin.time == time else replace(margin, time=time) for margin in (self.first, self.second)]

    @property
    def _responses(self) -> list[Expression]:
        return [*self.first._responses, *self.second._responses]

    @property
    def _copula_specs(self) -> list[CopulaSpec]:
        if self.copula != "auto":
            return [CopulaSpec(self.copula, self.rotation, self.df)]
        return [
            CopulaSpec(name, rotation, self.df if name == "t" else None)
            for name, family in FAMILIES.items()
            if family.is_candidate
            for rotation in family.rotations
        ]

    @property
    def _subject(self) -> str:
        return self.first.subject

    @classmethod
    def _decode_arguments(cls, arguments: dict[str, Any], decode_model: ModelDecoder) -> dict[str, Any]:
        for name in ("first", "second"):
            if name in arguments:
                if to_arguments(name, arguments[name]).get("model") == cls._name:
                    raise ModelError("A margin cannot be a joint model.")
                arguments[name] = decode_model(arguments[name], DEFAULT_MARGIN)
        return arguments
