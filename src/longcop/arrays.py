"""The mixed, joint and median models on NumPy arrays, without data frames or formulas.

Rows may be in any order. A row whose `y` is NaN is omitted, and every other value that is used must be finite. In
results and priors, the columns of `x` are named x0, x1 and so on, and those of `z` likewise. The coefficients of
`scale` are named scale[0], scale[1] and so on.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from longcop._base.aliases import FloatArray
from longcop._base.core_types import CoreOutcome, CoreRun
from longcop._base.exceptions import ConvergenceWarning, DataError, ModelError, RowError
from longcop._base.seeds import Seed
from longcop._base.threads import resolve_thread_count
from longcop._base.validation import check_choice, to_float_array, validate_bool, validate_integer, validate_real
from longcop._inference.sampling import find_unconverged_indices, format_convergence_failure, open_sampler_options
from longcop._models.median import design
from longcop._models.median.trend import Spline, SplineBasis
from longcop._native import core
from longcop.copulas import validate_rotation
from longcop.priors import Prior, validate_priors
from longcop.serial import Structure, resolve_structure

__all__ = [
    "Draws",
    "JointFit",
    "MedianFit",
    "MixedFit",
    "Outcome",
    "fit_joint",
    "fit_median",
    "fit_mixed",
    "sample_median",
    "sample_mixed",
    "spline_basis",
]

_EMPTY_VECTOR, _EMPTY_MATRIX, _EMPTY_LABELS = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)
_MAX_EXACT_INTEGER = 2**53
"""A double represents every integer of smaller magnitude exactly."""
_MAX_BLOCK_SIZE = 1000


class Outcome(NamedTuple):
    """The arrays and error structure of one outcome's linear mixed model.

    Attributes
    ----------
    y : array_like of shape (rows,)
        The response. Rows where it is NaN are omitted.
    x : array_like of shape (rows, fixed effects)
        The fixed-effects design matrix. An intercept is a column of ones.
    z : array_like of shape (rows, random effects), optional
        The random-effects design matrix.
    blocks : sequence of int, optional
        The sizes of the consecutive blocks of correlated columns of `z`. By default, all columns form one block.
    serial : Structure or str, optional
        The error structure within a subject, as for `MixedModel`.
    nugget : bool, optional
        Whether to add independent measurement error. The default depends on `serial`, as for `MixedModel`.
    variance_by : array_like of shape (rows,), optional
        Labels of groups that have separate error variances, as for `MixedModel`.
    """

    y: ArrayLike
    x: ArrayLike
    z: ArrayLike | None = None
    blocks: Sequence[int] | None = None
    serial: Structure | str | None = None
    nugget: bool | None = None
    variance_by: ArrayLike | None = None


class MixedFit(NamedTuple):
    """The result of `fit_mixed`, or one margin of a `JointFit`.

    Attributes
    ----------
    params : numpy.ndarray
        The fixed effects, one for each column of `x`.
    cov_params : numpy.ndarray
        Their model-based covariance matrix.
    dof : numpy.ndarray
        Their Satterthwaite degrees of freedom. It is empty if `inference` is false.
    variance : dict of str to float
        The variance parameters, by name.
    llf : float
        The maximised log-likelihood, which is the restricted one under REML.
    n_params : int
        The number of parameters.
    nobs : int
        The number of rows used.
    converged : bool
        Whether the optimiser converged.
    singular : bool
        Whether a variance parameter is on a boundary.
    """

    params: FloatArray
    cov_params: FloatArray
    dof: FloatArray
    variance: dict[str, float]
    llf: float
    n_params: int
    nobs: int
    converged: bool
    singular: bool


class JointFit(NamedTuple):
    """The result of `fit_joint`.

    Attributes
    ----------
    first, second : MixedFit
        The fits of the margins.
    levels : numpy.ndarray
        The sorted labels of `by` that have pairs, or a single 0 if `by` is None.
    theta, tau : numpy.ndarray
        The copula parameter and Kendall's tau for each of `levels`.
    theta_se, tau_se : numpy.ndarray
        Their sandwich standard errors. They are NaN on a boundary, and empty if `inference` is false.
    df : float or None
        The t copula's degrees of freedom, or None for another family.
    copula_llf : float
        The sum of the copula's log-density over the pairs.
    n_pairs : int
        The number of rows with both outcomes.
    converged : bool
        Whether both margins and the copula converged.
    singular : bool
        Whether any theta is on a boundary.
    """

    first: MixedFit
    second: MixedFit
    levels: NDArray[Any]
    theta: FloatArray
    tau: FloatArray
    theta_se: FloatArray
    tau_se: FloatArray
    df: float | None
    copula_llf: float
    n_pairs: int
    converged: bool
    singular: bool


class MedianFit(NamedTuple):
    """The result of `fit_median`.

    Attributes
    ----------
    params : numpy.ndarray
        The coefficients, one for each column of `x`.
    cov_params : numpy.ndarray
        Their sandwich covariance matrix, for t intervals with `n_subjects - 1` degrees of freedom. It is empty if
        `inference` is false.
    objective : float
        Half the sum of the absolute residuals.
    nobs, n_subjects : int
        The numbers of rows and of subjects used.
    converged : bool
        Whether the minimisation converged.
    """

    params: FloatArray
    cov_params: FloatArray
    objective: float
    nobs: int
    n_subjects: int
    converged: bool


class Draws(NamedTuple):
    """The result of `sample_mixed` or `sample_median`.

    Attributes
    ----------
    names : list of str
        The parameters' names.
    values : numpy.ndarray of shape (parameters, chains, draws)
        The posterior draws.
    ess_bulk, r_hat : numpy.ndarray
        The bulk effective sample size and the R-hat of each parameter.
    n_divergent : int
        The number of divergent Hamiltonian transitions after warm-up.
    converged : bool
        Whether every R-hat is below 1.02 and every bulk effective sample size is above 400.
    """

    names: list[str]
    values: FloatArray
    ess_bulk: FloatArray
    r_hat: FloatArray
    n_divergent: int
    converged: bool


def fit_mixed(
    outcome: Outcome,
    subject: ArrayLike,
    time: ArrayLike | None = None,
    *,
    method: Literal["reml", "ml"] = "reml",
    inference: bool = True,
    threads: int | None = None,
) -> MixedFit:
    """Fit a linear mixed model by likelihood, as `MixedModel.fit` does.

    Parameters
    ----------
    outcome : Outcome
        The response, the design matrices and the error structure.
    subject : array_like of shape (rows,)
        The subject id of each row: integers, which are fastest, or any sortable labels.
    time : array_like of shape (rows,), optional
        The numeric time of each row. It may be omitted if the model does not use times.
    method : {"reml", "ml"}, default "reml"
        Whether to maximise the restricted or the full likelihood.
    inference : bool, default True
        Whether to compute the quantities that only standard errors need.
    threads : int, optional
        The number of threads. By default, all available CPUs are used.

    Returns
    -------
    MixedFit
        The estimates. A `ConvergenceWarning` is issued if its `converged` is false.

    Examples
    --------
    >>> import numpy as np
    >>> from longcop import arrays, datasets
    >>> pbc = datasets.pbcseq()
    >>> x = np.column_stack([np.ones(len(pbc)), pbc["years"]])
    >>> outcome = arrays.Outcome(np.log(pbc["bili"]), x, z=x[:, :1])
    >>> arrays.fit_mixed(outcome, pbc["id"]).params.round(2).tolist()
    [0.57, 0.1]
    """
    arguments = (
        *_encode_subject_and_time(subject, time),
        _to_core_outcome(outcome),
        *_validate_fit_options(method, inference, threads),
    )
    fit = MixedFit(*core.fit_mixed(*arguments))
    _warn_unless_converged(fit.converged)
    return fit


def fit_joint(
    first: Outcome,
    second: Outcome,
    subject: ArrayLike,
    time: ArrayLike | None = None,
    *,
    copula: str = "gaussian",
    rotation: int = 0,
    df: float | None = None,
    scores: Literal["marginal", "innovation"] = "marginal",
    by: ArrayLike | None = None,
    method: Literal["reml", "ml"] = "reml",
    inference: bool = True,
    threads: int | None = None,
) -> JointFit:
    """Fit two outcomes of the same rows joined by a copula, as `CopulaModel.fit` does.

    Parameters
    ----------
    first, second : Outcome
        The margins.
    subject : array_like of shape (rows,)
        The subject id of each row: integers, which are fastest, or any sortable labels.
    time : array_like of shape (rows,), optional
        The numeric time of each row. It may be omitted if the model does not use times.
    copula : {"gaussian", "t", "clayton", "frank", "gumbel", "joe"}, default "gaussian"
        The family.
    rotation : {0, 90, 180, 270}, default 0
        The rotation of a Clayton, Gumbel or Joe copula, in degrees.
    df : float, optional
        The t copula's degrees of freedom. By default, they are estimated.
    scores : {"marginal", "innovation"}, default "marginal"
        The kind of normal score, as for `CopulaModel`. Innovation scores need `time`.
    by : array_like of shape (rows,), optional
        Labels of groups of rows that have a separate theta.
    method : {"reml", "ml"}, default "reml"
        Whether to maximise the restricted or the full likelihood of each margin.
    inference : bool, default True
        Whether to compute the quantities that only standard errors need.
    threads : int, optional
        The number of threads. By default, all available CPUs are used.

    Returns
    -------
    JointFit
        The estimates. A `ConvergenceWarning` is issued if its `converged` is false.

    Examples
    --------
    >>> import numpy as np
    >>> from longcop import arrays, datasets
    >>> pbc = datasets.pbcseq()
    >>> x = np.column_stack([np.ones(len(pbc)), pbc["years"]])
    >>> first, second = (arrays.Outcome(np.log(pbc[name]), x, z=x) for name in ("bili", "ast"))
    >>> arrays.fit_joint(first, second, pbc["id"], copula="frank").tau.round(2).tolist()
    [0.45]
    """
    check_choice("scores", scores, ("marginal", "innovation"))
    family = str(copula), validate_rotation(rotation), None if df is None else validate_real("df", df)
    codes, labels = _encode_labels("by", by)
    data = *_encode_subject_and_time(subject, time), _to_core_outcome(first), _to_core_outcome(second)
    arguments = *data, *family, scores == "innovation", codes, *_validate_fit_options(method, inference, threads)
    first_fields, second_fields, levels, *copula_fields = core.fit_joint(*arguments)
    fit = JointFit(
        MixedFit(*first_fields),
        MixedFit(*second_fields),
        np.array(levels) if labels is None else labels[levels],
        *copula_fields,
    )
    _warn_unless_converged(fit.converged)
    return fit


def fit_median(y: ArrayLike, x: ArrayLike, subject: ArrayLike, *, inference: bool = True) -> MedianFit:
    """Compute the M-estimator of a median regression, as `MedianModel.fit` does.

    Parameters
    ----------
    y : array_like of shape (rows,)
        The response. Rows where it is NaN are omitted.
    x : array_like of shape (rows, coefficients)
        The design matrix. For a trend, include the columns of `spline_basis`.
    subject : array_like of shape (rows,)
        The subject id of each row: integers, which are fastest, or any sortable labels.
    inference : bool, default True
        Whether to compute the quantities that only standard errors need.

    Returns
    -------
    MedianFit
        The estimates. A `ConvergenceWarning` is issued if its `converged` is false.

    Examples
    --------
    >>> import numpy as np
    >>> from longcop import arrays, datasets
    >>> pbc = datasets.pbcseq()
    >>> x = np.column_stack([np.ones(len(pbc)), pbc["years"]])
    >>> arrays.fit_median(pbc["ast"], x, pbc["id"]).params.round(0).tolist()
    [119.0, -4.0]
    """
    subjects = _encode_labels("subject", subject)[0]
    fit = MedianFit(
        *core.fit_median(
            subjects, _to_numeric_array("y", y, 1), _to_numeric_array("x", x, 2), validate_bool("inference", inference)
        )
    )
    _warn_unless_converged(fit.converged)
    return fit


def sample_mixed(
    outcome: Outcome,
    subject: ArrayLike,
    time: ArrayLike | None = None,
    *,
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    priors: Mapping[str, Prior] | None = None,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Draws:
    """Draw from the posterior of a linear mixed model, as `MixedModel.sample` does.

    Parameters
    ----------
    outcome : Outcome
        The response, the design matrices and the error structure.
    subject : array_like of shape (rows,)
        The subject id of each row: integers, which are fastest, or any sortable labels.
    time : array_like of shape (rows,), optional
        The numeric time of each row. It may be omitted if the model does not use times.
    chains : int, default 4
        The number of chains.
    draws : int, optional
        The number of draws per chain. By default, it depends on the convergence diagnostics.
    warmup : int, optional
        The number of warm-up iterations per chain. By default, the sampler chooses it.
    priors : mapping of str to Prior, optional
        The priors that replace the defaults, keyed by parameter name.
    seed : int or numpy.random.Generator, optional
        The random seed. By default, the result differs between calls.
    threads : int, optional
        The number of threads. By default, all available CPUs are used.
    progress : bool, optional
        Whether to show a progress bar, as for `MixedModel.sample`.

    Returns
    -------
    Draws
        The draws and their diagnostics. A `ConvergenceWarning` is issued if its `converged` is false.
    """
    core_priors = {name: prior._to_core() for name, prior in validate_priors(priors).items()}
    core_outcome = _to_core_outcome(outcome)
    model = core.build_design(*_encode_subject_and_time(subject, time), core_outcome)
    with open_sampler_options(chains, draws, warmup, seed, threads, progress) as options:
        run, names, *_ = model.sample(core_priors, options)
    return _build_draws([*_make_column_names("x", core_outcome[1]), *names], run)


def sample_median(
    y: ArrayLike,
    x: ArrayLike,
    subject: ArrayLike,
    time: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    by: ArrayLike | None = None,
    errors: Literal["dp", "laplace"] = "dp",
    correlation: str = "exponential",
    nugget: bool = True,
    exact: bool = False,
    outliers: bool | None = None,
    resolution: float | Literal["auto"] = "auto",
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    priors: Mapping[str, Prior] | None = None,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Draws:
    """Draw from the posterior of a median model, as `MedianModel.sample` does.

    Parameters
    ----------
    y : array_like of shape (rows,)
        The response. Rows where it is NaN are omitted.
    x : array_like of shape (rows, coefficients)
        The design matrix. For a trend, include the columns of `spline_basis`.
    subject : array_like of shape (rows,)
        The subject id of each row: integers, which are fastest, or any sortable labels.
    time : array_like of shape (rows,)
        The numeric time of each row.
    scale : array_like of shape (rows, terms), optional
        The design matrix of the errors' log scale, without an intercept. By default the scale is constant, unlike in
        `MedianModel`.
    by : array_like of shape (rows,), optional
        Labels of groups of subjects, each with a separate skewness, scale and correlation.
    errors : {"dp", "laplace"}, default "dp"
        The error distribution: a Dirichlet-process mixture, or the skewed Laplace distribution.
    correlation : {"exponential", "cs", "ar1", "independent"}, default "exponential"
        The correlation structure of a subject's normal scores.
    nugget : bool, default True
        Whether an exponential or AR(1) correlation may be below 1 at lag 0.
    exact : bool, default False
        Whether to use the step density of Tang et al. (2015) instead of a smooth density.
    outliers : bool, optional
        Whether a few subjects may have much larger errors. By default they may if `errors="dp"` and `exact=False`.
    resolution : float or "auto", default "auto"
        The step to which `y` was rounded, or 0 for none. `"auto"` infers it from the ties.
    chains : int, default 4
        The number of chains.
    draws : int, optional
        The number of draws per chain. By default, it depends on the convergence diagnostics.
    warmup : int, optional
        The number of warm-up iterations per chain. By default, the sampler chooses it.
    priors : mapping of str to Prior, optional
        The priors that replace the defaults, keyed by parameter name.
    seed : int or numpy.random.Generator, optional
        The random seed. By default, the result differs between calls.
    threads : int, optional
        The number of threads. By default, all available CPUs are used.
    progress : bool, optional
        Whether to show a progress bar, as for `MixedModel.sample`.

    Returns
    -------
    Draws
        The draws and their diagnostics. A `ConvergenceWarning` is issued if its `converged` is false.
    """
    check_choice("correlation", correlation, design.CORRELATIONS)
    settings = design.validate_error_settings(errors, nugget, exact, outliers, resolution)
    specified_priors = validate_priors(priors)
    process = design.resolve_error_process(errors, exact, specified_priors.get("errors"))
    codes, labels = _encode_labels("by", by)
    order, offsets, times, values, columns, scales, codes, levels = core.sort_rows(
        *_encode_subject_and_time(subject, time),
        _to_numeric_array("y", y, 1),
        _to_numeric_array("x", x, 2),
        _to_numeric_array("scale", scale, 2),
        codes,
    )
    if len(times) == 0:
        raise ModelError("The median model needs the times.")
    if len(constant_columns := np.flatnonzero(np.ptp(scales, axis=0) == 0)):
        raise DataError(
            f"Column {constant_columns[0]} of scale is constant. Remove it: the errors have a scale already."
        )
    names, response = _make_column_names("x", columns), design.RoundedResponse("y", values, values, resolution)
    try:
        groups = (
            design.ErrorGroups(None, [""], np.zeros(len(values), np.intp), offsets)
            if by is None
            else design.ErrorGroups("by", levels if labels is None else labels[levels].tolist(), codes, offsets)
        )
        correlations, named_scales = [correlation] * len(groups.levels), (_make_column_names("", scales), scales)
        model = design.build_sampling_design(
            response, (names, columns), named_scales, times, groups, correlations, process, settings
        )
    except RowError as error:
        raise DataError(t"Row {order[error.row]}: {error.message}") from None
    with open_sampler_options(chains, draws, warmup, seed, threads, progress) as options:
        run, error_parameter_names = model.sample(design.to_core_priors(specified_priors, names, []), options)
    return _build_draws([*names, *error_parameter_names], run)


def spline_basis(time: ArrayLike, spline: Spline, at: ArrayLike | None = None) -> FloatArray:
    """Evaluate the B-spline basis of a trend, for use as columns of `x`.

    Parameters
    ----------
    time : array_like of shape (rows,)
        The data's times, which determine the knots and the range of the spline.
    spline : Spline
        The degree and the knots.
    at : array_like of shape (points,), optional
        The times at which to evaluate the basis. The default is `time`.

    Returns
    -------
    numpy.ndarray of shape (points, functions)
        The basis functions. Each row sums to 1, so `x` needs no separate intercept.

    Examples
    --------
    >>> from longcop import Spline, arrays
    >>> arrays.spline_basis([0, 1, 2, 3, 4], Spline(degree=1, knots=1), at=[1, 4]).round(2).tolist()
    [[0.5, 0.5, 0.0], [0.0, 0.0, 1.0]]
    """
    times, points = _to_numeric_array("time", time, 1), _to_numeric_array("at", time if at is None else at, 1)
    if not isinstance(spline, Spline):
        raise ModelError(f"spline must be a longcop.Spline, not {spline!r:.40}.")
    if len(times) == 0 or not (np.isfinite(times).all() and np.isfinite(points).all()):
        raise DataError("The times must be finite, and time must not be empty.")
    return SplineBasis.from_spline(spline, np.sort(times)).append_to_columns(np.empty((len(points), 0)), points)


def _to_numeric_array(name: str, values: Any, dimension_count: int) -> FloatArray:
    """Convert the argument `name` to a float array. Masked entries become NaN, and None becomes an empty array."""
    if values is None:
        return _EMPTY_VECTOR if dimension_count == 1 else _EMPTY_MATRIX
    if type(values) is not np.ndarray or values.dtype != np.float64:
        if getattr(getattr(values, "dtype", None), "kind", "") in ("m", "M"):
            raise DataError(f"{name} holds dates or durations. Convert them to numbers, in any unit.")
        numbers = to_float_array(name, values)
        values = np.where(values.mask, np.nan, numbers) if isinstance(values, np.ma.MaskedArray) else numbers
    if values.ndim != dimension_count:
        expected_shape = "a value for each row" if dimension_count == 1 else "rows by columns"
        raise DataError(f"{name} must be an array of {expected_shape}, not of shape {values.shape}.")
    return values  # type: ignore[no-any-return]


def _encode_labels(name: str, values: Any) -> tuple[NDArray[np.int64], NDArray[Any] | None]:
    """Return integer codes for the argument `name`, and the sorted distinct labels that they index.

    Integer-valued labels are their own codes, and the second value is then None.
    """
    if values is None:
        return _EMPTY_LABELS, None
    labels = values if type(values) is np.ndarray else _to_label_array(name, values)
    if labels.ndim != 1 or len(labels) == 0:
        raise DataError(f"{name} must be an array of a label for each row, not of shape {labels.shape}.")
    if labels.dtype.kind == "i":
        return labels, None
    if labels.dtype.kind in "uf" and (np.abs(labels) < _MAX_EXACT_INTEGER).all() and (labels % 1 == 0).all():
        return labels.astype(np.int64), None
    try:
        levels, codes = np.unique(labels, return_inverse=True)
        if (levels == levels).all():
            return codes, levels
    except TypeError:
        pass
    raise DataError(f"{name} must hold labels of one kind, with none missing.")


def _to_label_array(name: str, values: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise DataError(f"{name} must hold labels of one kind, with none missing.")
    try:
        labels = np.asarray(values)
        # A string dtype would convert NaN to the label "nan".
        return np.asarray(values, object) if labels.dtype.kind == "U" else labels
    except ValueError as error:
        raise DataError(f"{name} must be an array of a label for each row: {error}") from None


def _encode_subject_and_time(subject: ArrayLike, time: ArrayLike | None) -> tuple[NDArray[np.int64], FloatArray]:
    return _encode_labels("subject", subject)[0], _to_numeric_array("time", time, 1)


def _to_core_outcome(outcome: Outcome) -> CoreOutcome:
    if not isinstance(outcome, Outcome):
        raise ModelError(f"An outcome must be a longcop.arrays.Outcome, not a {type(outcome).__name__}.")
    y, x, z, blocks, serial, nugget, variance_by = outcome
    structure = resolve_structure(serial)
    options = structure._to_core_options()
    if "origin" in options:
        validate_real("With arrays, the origin", options["origin"])
    return (
        _to_numeric_array("y", y, 1),
        _to_numeric_array("x", x, 2),
        _to_numeric_array("z", z, 2),
        []
        if blocks is None
        else [validate_integer("A block's size", size, 1, _MAX_BLOCK_SIZE) for size in np.ravel(blocks)],
        structure.name,
        options,
        structure.has_nugget if nugget is None else validate_bool("nugget", nugget),
        _encode_labels("variance_by", variance_by)[0],
    )


def _validate_fit_options(method: str, inference: bool, threads: int | None) -> tuple[bool, bool, int]:
    check_choice("method", method, ("reml", "ml"))
    return method == "reml", validate_bool("inference", inference), resolve_thread_count(threads)


def _make_column_names(prefix: str, columns: FloatArray) -> list[str]:
    return [f"{prefix}{i}" for i in range(columns.shape[1])]


def _warn_unless_converged(converged: bool, reason: str = "try a simpler model") -> None:
    if not converged:
        warnings.warn(f"The fit did not converge: {reason}.", ConvergenceWarning, stacklevel=3)


def _build_draws(names: list[str], run: CoreRun) -> Draws:
    *_, ess_bulk, _, r_hat = run["diagnostics"].T
    if find_unconverged_indices(run):
        _warn_unless_converged(False, format_convergence_failure(names, run))
    return Draws(
        names, run["values"][: len(names)], ess_bulk, r_hat, run["n_divergent"], not find_unconverged_indices(run)
    )
