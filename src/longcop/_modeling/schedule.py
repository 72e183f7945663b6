"""Generated designs: visits, jitter, covariates and dropout."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import DataError, ModelError
from longcop._base.seeds import Seed, make_rng
from longcop._base.validation import to_float_array, validate_column_name, validate_integer, validate_real
from longcop._data.frame import MAX_ROWS, Frame, check_index
from longcop._data.panel import Panel

_JITTER_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Schedule:
    """A random design of planned visits, with jitter, missed visits, dropout and covariates.

    Calling it with a seed returns a frame. It can be passed as the `design` of `Model.simulation`.

    Parameters
    ----------
    subjects : int
        The number of subjects.
    times : sequence of float
        The planned times of the visits, in increasing order.
    jitter : float, default 0
        The half-width of the uniform shift of each visit after the first, at most half of the shortest gap.
    missed : float, default 0
        The probability of missing each visit after the first.
    dropout : float or sequence of float, default 0
        The probability of dropping out after a visit: one number, or one for each visit except the last.
    between : mapping, optional
        Covariates that are constant within a subject, by column name. Each is a list of values, which are assigned
        cyclically; a SciPy distribution; or a function of a random generator and a count.
    within : mapping, optional
        Covariates that have a value for each visit, in the same forms as `between`.
    subject : str, default "id"
        The name of the subject column.
    time : str, default "t"
        The name of the time column.

    Examples
    --------
    >>> import longcop as lc
    >>> lc.Schedule(2, [0, 6], between={"arm": ["a", "b"]})(seed=1)
       id  visit  t arm
    0   1      0  0   a
    1   1      1  6   a
    2   2      0  0   b
    3   2      1  6   b
    """

    subjects: int
    times: Sequence[float] | FloatArray
    _: KW_ONLY
    jitter: float = 0
    missed: float = 0
    dropout: float | Sequence[float] = 0
    between: Mapping[str, Any] = field(default_factory=dict)
    within: Mapping[str, Any] = field(default_factory=dict)
    subject: str = "id"
    time: str = "t"

    def __post_init__(self) -> None:
        times = to_float_array("times", self.times, ModelError)
        if times.ndim != 1 or len(times) == 0 or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
            raise ModelError("times must be a list of finite numbers that increase.")
        validate_integer("subjects", self.subjects, 1, MAX_ROWS // len(times))
        max_jitter = np.diff(times).min(initial=np.inf) / 2
        if not 0 <= validate_real("jitter", self.jitter) <= max_jitter * (1 + _JITTER_TOLERANCE):
            raise ModelError(
                f"jitter must be from 0 to half the shortest gap, {max_jitter:g}, so that visits keep their order."
            )
        _validate_probabilities("missed", self.missed, 1)
        _validate_probabilities("dropout", self.dropout, len(times) - 1)
        if not all(isinstance(sources, Mapping) for sources in (self.between, self.within)):
            raise ModelError("between and within map columns' names to their sources, such as {'arm': [0, 1]}.")
        column_names = [
            validate_column_name("subject", self.subject),
            validate_column_name("time", self.time),
            *self.between,
            *self.within,
        ]
        if len({*column_names, "visit"}) < len(column_names) + (self.time != "visit"):
            raise ModelError(f"The columns {[*column_names, 'visit']} must all have different names.")

    def __call__(self, seed: Seed = None) -> pd.DataFrame:
        """Draw a design.

        Parameters
        ----------
        seed : int or numpy.random.Generator, optional
            The source of random numbers. Equal seeds give equal results.

        Returns
        -------
        pandas.DataFrame
            A row per observed visit, with the subject id (from 1), `visit` (from 0), the time and the covariates.
        """
        rng, shape = make_rng(seed), (self.subjects, len(self.times))
        subject, visit = np.indices(shape).reshape(2, -1)
        time = np.asarray(self.times)[visit]
        if self.jitter:
            time = time + (visit > 0) * rng.uniform(-self.jitter, self.jitter, len(visit))
        columns = {self.subject: subject + 1, "visit": visit, self.time: time}
        columns |= {
            name: _draw_covariate(name, source, shape[0], rng)[subject] for name, source in self.between.items()
        }
        columns |= {name: _draw_covariate(name, source, len(visit), rng) for name, source in self.within.items()}
        is_observed = np.ones(shape, bool)
        is_observed[:, 1:] = np.logical_and.accumulate(
            rng.uniform(size=is_observed[:, 1:].shape) >= self.dropout, axis=1
        )
        is_observed[:, 1:] &= rng.uniform(size=is_observed[:, 1:].shape) >= self.missed
        return pd.DataFrame({name: values[is_observed.ravel()] for name, values in columns.items()})


def drop_out(data: Any, chance: ArrayLike, *, subject: str, time: str, seed: Seed = None) -> Any:
    """Simulate dropout by removing all of a subject's rows after a randomly chosen one.

    Parameters
    ----------
    data : DataFrame
        A pandas or polars frame with a row per visit.
    chance : float or array_like
        The probability that the subject drops out after a row: one number, or one for each row of `data`. A probability
        that depends on the row's outcome gives dropout at random.
    subject : str
        The column of subject ids.
    time : str
        The column of times.
    seed : int or numpy.random.Generator, optional
        The source of random numbers. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        The remaining rows of `data`, in their original order.

    Raises
    ------
    DataError
        If a subject id or a time is missing.

    Examples
    --------
    >>> import longcop as lc
    >>> frame = lc.Schedule(2, [0, 1, 2])()
    >>> lc.drop_out(frame, 1.0 * (frame.t == 1), subject="id", time="t").t.tolist()
    [0, 1, 0, 1]
    """
    panel = Panel.from_frame(Frame(data), [], subject, time)
    check_index("chance", chance, panel.frame_index)
    if panel.n_dropped:
        raise DataError(f"{panel.n_dropped:,} rows have a missing value in {subject!r} or {time!r}.")
    probabilities = np.broadcast_to(_validate_probabilities("chance", chance, len(data)), len(data))[panel.rows]
    dropout_counts = np.append(0, np.cumsum(make_rng(seed).uniform(size=len(data)) < probabilities))
    is_retained = dropout_counts[:-1] == np.repeat(dropout_counts[panel.offsets[:-1]], np.diff(panel.offsets))
    return getattr(data, "iloc", data)[np.sort(panel.rows[is_retained])]


def _validate_probabilities(name: str, values: ArrayLike, count: int) -> FloatArray:
    probabilities = to_float_array(name, values, ModelError)
    if probabilities.shape not in ((), (count,)) or not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise ModelError(f"{name} must be a probability{f', or {count:,} of them' if count > 1 else ''}.")
    return probabilities


def _draw_covariate(name: str, source: Any, count: int, rng: np.random.Generator) -> Any:
    values: Any
    if hasattr(source, "rvs") or callable(source):
        values = np.asarray(source.rvs(size=count, random_state=rng) if hasattr(source, "rvs") else source(rng, count))
    else:
        choices = pd.Series(source if np.ndim(source) == 1 else []).array
        values = choices[np.arange(count) % len(choices)] if len(choices) else np.empty(0)
    if values.shape != (count,):
        raise ModelError(
            f"{name!r} must be a list of values, a distribution, or a function that returns {count:,} values."
        )
    return values
