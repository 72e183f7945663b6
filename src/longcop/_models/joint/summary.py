"""A joint fit's summary."""

from typing import Protocol

from longcop._base.exceptions import DataError
from longcop._base.summary import Summary
from longcop._models.joint import measures
from longcop._models.joint.copula_fit import CopulaFit
from longcop._models.joint.diagnostics import build_score_table, list_margin_notes
from longcop._models.joint.inference import estimate_coefficients, mask_boundary_coefficients, run_constancy_test
from longcop._models.joint.spec import CopulaModelSpec

MAX_LISTED_LEVELS = 5


class JointFit(Protocol):
    """The members of a `CopulaResult` that its summary shows."""

    @property
    def model(self) -> CopulaModelSpec: ...
    @property
    def nobs(self) -> int: ...
    @property
    def llf(self) -> float: ...
    @property
    def aic(self) -> float: ...
    @property
    def bic(self) -> float: ...


def build_summary(result: JointFit, fit: CopulaFit, candidate_count: int, confidence_level: float) -> Summary:
    """Return the summary of `result`, whose copula `fit` was selected from `candidate_count` candidates."""
    model, interval_caption = result.model, f"with sandwich standard errors and {100 * confidence_level:g}% intervals"
    copula_spec, score_table, notes = fit.copula_spec, build_score_table(fit), list_boundary_notes(fit)
    family = copula_spec.family + (f", rotated {copula_spec.rotation} degrees" if copula_spec.rotation else "")
    complete_row_count = fit.stage.data.complete_row_count
    omitted_row_count = complete_row_count - fit.stage.data.n_pairs
    fields = {
        "Copula": family
        + (f" with df fixed at {copula_spec.df:g}" if copula_spec.df else "")
        + (f"; the lowest AIC of {candidate_count}" if model.copula == "auto" else ""),
        "Dependence": "constant" if fit.design.is_constant else model.dependence,
        "Scores": model.scores,
        "Data": f"{result.nobs:,} rows of {fit.stage.data.n_subjects:,} subjects; "
        f"{complete_row_count:,} have both outcomes"
        + (f", of which {omitted_row_count:,} have a missing dependence predictor" if omitted_row_count else ""),
        "Fit": f"{'' if fit.stage.has_true_likelihood else 'composite '}log-likelihood {result.llf:.2f}, of which the "
        f"copula adds {fit.estimate['llf']:.2f}",
        "Criteria": f"AIC {result.aic:.2f}, BIC {result.bic:.2f}, with {fit.n_params:.3g} parameters for the copula",
    }
    measure_table = measures.build_table(fit, confidence_level).drop(columns="dof")
    displayed_table = measure_table if fit.design.is_constant else measure_table.filter(regex=r"^(tau \[|df$)", axis=0)
    tables = {f"Dependence, {interval_caption}": displayed_table} if len(displayed_table) else {}
    if not fit.design.is_constant:
        tables[f"Coefficients on the link's scale, {interval_caption}"] = estimate_coefficients(fit).build_table(
            confidence_level, mask_boundary_coefficients(fit)
        )
        try:
            test = run_constancy_test(fit, 0.95)
            fields["Constancy"] = f"F({test.df_num}, {test.df_denom:.1f}) = {test.fvalue:.2f}, p = {test.pvalue:.3g}"
        except DataError as error:
            notes.append(f"Constancy is not tested. {error}")
    tables["Normal scores, which should have mean 0, sd 1, and no skewness or excess kurtosis"] = score_table.round(3)
    notes += list_margin_notes(fit, score_table)
    if not fit.estimate["converged"]:
        notes.insert(0, "The dependence did NOT converge. Do not rely on these numbers.")
    title = "Copula model for " + " and ".join(fit.stage.responses)
    return Summary(title, fields, tables, notes, [margin.summary(confidence_level) for margin in fit.stage.margins])


def list_boundary_notes(fit: CopulaFit) -> list[str]:
    """Return notes that explain why theta or df has no standard error, if that is the case."""
    estimate, design, notes = fit.estimate, fit.design, []
    perfect_reason = "the two outcomes' residuals are almost perfectly dependent."
    independence_reason = (
        "at this rotation the family allows dependence of one sign only, and the data do not show that sign. Try a "
        "rotation 90 degrees from this one, or a family that allows both."
    )
    is_independent = estimate["theta_on_boundary"] & ~fit.is_perfect
    for level_mask, reason in ((fit.is_perfect, perfect_reason), (is_independent, independence_reason)):
        if len(level_indices := level_mask.nonzero()[0]):
            level_labels = (
                "".join(design.suffixes[i] for i in level_indices[:MAX_LISTED_LEVELS])
                if design.is_tabulated
                else f" at {len(level_indices):,} levels"
            )
            notes.append(f"theta{level_labels} is on its boundary, and has no standard error there: {reason}")
    if fit.stage.data.n_subjects == 1:
        notes.append("The sandwich needs at least two subjects, so the dependence has no standard errors.")
    if estimate["df_on_boundary"]:
        notes.append(
            f"df is at {estimate['df']:g}, an optimizer bound, so it and the tail coefficients have no intervals. "
            "At 1000 the copula is practically Gaussian."
        )
    return notes
