"""The fields of a median regression, and their validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from longcop._base.exceptions import ModelError
from longcop._base.label_codec import decode_label
from longcop._base.messages import Option
from longcop._base.specification import construct_from_arguments
from longcop._base.validation import check_choice, validate_column_name
from longcop._data.formula import Term, list_term_columns, parse_formula, parse_terms
from longcop._modeling.model import ModelDecoder, OutcomeModel
from longcop._models.median.design import CORRELATIONS, validate_error_settings
from longcop._models.median.trend import Spline


@dataclass(frozen=True, init=False)
class MedianModelSpec(OutcomeModel):
    """The fields of a `MedianModel`, without its methods for fitting. See that class for their meanings.

    Attributes
    ----------
    formula, scale : str
        The formulas of the median and of the errors' log scale.
    subject, time : str
        The columns of subject ids and of times.
    trend : Spline, "auto" or None
        The smooth function of time.
    errors : str
        `"dp"` or `"laplace"`.
    correlation : str or tuple
        The name of the correlation structure, or a (level, name) pair for each level of `by`.
    nugget, exact, outliers : bool
        The options of the error model, with the default of `outliers` resolved.
    by : str or None
        The column of groups that have separate error distributions.
    resolution : float or "auto"
        The rounding step of the response.
    """

    formula: str
    subject: str
    time: str
    trend: Spline | Literal["auto"] | None
    errors: str
    correlation: str | tuple[tuple[Any, str], ...]
    nugget: bool
    scale: str
    by: str | None
    exact: bool
    outliers: bool
    resolution: float | Literal["auto"]

    def __init__(
        self,
        formula: str,
        *,
        subject: str,
        time: str,
        trend: Spline | Literal["auto"] | None = "auto",
        errors: Literal["dp", "laplace"] = "dp",
        correlation: str | Mapping[Any, str] = "exponential",
        nugget: bool = True,
        scale: str = "auto",
        by: str | None = None,
        exact: bool = False,
        outliers: bool | None = None,
        resolution: float | Literal["auto"] = "auto",
    ) -> None:
        for name, text in (("The formula", formula), ("scale", scale)):
            if not isinstance(text, str):
                raise ModelError(f"{name} must be a string, not {type(text).__name__}.")
        if parse_formula(formula).random:
            raise ModelError(
                t"A median model has no random effects. Its {Option('correlation')} joins a subject's visits."
            )
        if not (trend is None or isinstance(trend, Spline) or (isinstance(trend, str) and trend == "auto")):
            raise ModelError(f"trend must be 'auto', a longcop.Spline or None, not {trend!r}.")
        if isinstance(correlation, Mapping) and by is None:
            raise ModelError(t"A mapping of correlations needs the column of its levels, as {Option('by')}.")
        for structure in correlation.values() if isinstance(correlation, Mapping) else [correlation]:
            check_choice("correlation", structure, CORRELATIONS)
        vars(self).update(
            formula=formula,
            subject=validate_column_name("subject", subject),
            time=validate_column_name("time", time),
            trend=trend,
            correlation=tuple(correlation.items()) if isinstance(correlation, Mapping) else correlation,
            scale=scale,
            by=None if by is None else validate_column_name("by", by),
            **validate_error_settings(errors, nugget, exact, outliers, resolution),
        )
        if scale != "auto":
            parse_terms(scale, "scale")

    @property
    def _covariates(self) -> list[str]:
        return [*super()._covariates, *list_term_columns(self._scale_terms), *filter(None, [self.by])]

    @property
    def _scale_terms(self) -> tuple[Term, ...]:
        return parse_formula(self.formula).fixed if self.scale == "auto" else parse_terms(self.scale, "scale")

    @classmethod
    def _decode_arguments(cls, arguments: dict[str, Any], decode_model: ModelDecoder) -> dict[str, Any]:
        if isinstance(arguments.get("trend"), Mapping):
            arguments["trend"] = construct_from_arguments(Spline, "trend", arguments["trend"])
        if isinstance(pairs := arguments.get("correlation"), list):
            if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
                raise ModelError('A list of correlations must hold [level, structure] pairs, such as [0, "cs"].')
            arguments["correlation"] = {decode_label(level): name for level, name in pairs}
        return arguments
