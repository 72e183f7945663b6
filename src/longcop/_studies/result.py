"""The result of a simulation study."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import ModelError
from longcop._base.records import RawRecord, Record
from longcop._base.result import Result
from longcop._base.summary import Summary
from longcop._base.validation import validate_integer
from longcop._studies import performance
from longcop._studies.serialization import StudyRecord
from longcop._studies.store import ReplicateStore
from longcop._studies.task import ReplicateTask
from longcop._studies.truth import CURVE_COLUMNS, SCALAR_COLUMNS
lazy from longcop._parallel.pickling import pickle_job

MAX_REPLICATE_INDEX = 2**62


@dataclass(frozen=True, repr=False, eq=False)
class StudyResult(Result, kind="study"):
    """The estimates, messages and performance measures of a simulation study, as returned by `longcop.study`.

    A fit is one call of one estimator on one replicate. A study that was loaded from a file contains no code, so it
    does not support `data` or `rerun`.
    """

    _task: ReplicateTask
    _store: ReplicateStore

    @property
    def n_failed(self) -> int:
        """The number of fits that raised an exception or gave a non-finite estimate, over all scenarios."""
        return int(np.count_nonzero(self._store.codes < 0))

    @property
    def n_warned(self) -> int:
        """The number of successful fits that issued a warning, for example of non-convergence."""
        return int(np.count_nonzero(self._store.codes > 0))

    @property
    def converged(self) -> bool:
        """Whether every fit succeeded without a warning."""
        return not self._store.codes.any()

    @property
    def level(self) -> float:
        """The confidence level of the intervals."""
        return self._task.confidence_level

    @property
    def replicates(self) -> pd.DataFrame:
        """A DataFrame of the estimates, indexed by scenario, estimator, parameter and replicate.

        A scalar parameter has the columns `estimate`, `se`, `lower` and `upper`. A curve has `error`, `squared_error`,
        `covered` and `length`, each averaged over its points. The row of a failed fit is NaN.
        """
        frames = {}
        for key, values, truth, _ in self._iterate_groups():
            columns = CURVE_COLUMNS if isinstance(truth, pd.Series) else SCALAR_COLUMNS
            frames[key] = pd.DataFrame(values, columns=columns)
        return pd.concat(frames, names=[*self._index_names, "replicate"])

    @property
    def messages(self) -> pd.DataFrame:
        """A DataFrame with one row for each fit that failed or issued a warning.

        Its columns are the scenario's values, `estimator`, `replicate`, `failed` and `message`. The message is the
        fit's error, or else its first warning, with subject ids redacted.
        """
        scenario, replicate, estimator = np.nonzero(self._store.codes)
        codes = self._store.codes[scenario, replicate, estimator]
        columns = {
            "estimator": np.array(list(self._task.estimators), object)[estimator],
            "replicate": replicate,
            "failed": codes < 0,
            "message": np.array(list(self._store.message_codes), object)[np.abs(codes)],
        }
        return pd.DataFrame(self._task.scenarios).iloc[scenario].reset_index(drop=True).assign(**columns)

    def table(self) -> pd.DataFrame:
        """Return the performance measures of each estimator.

        Returns
        -------
        pandas.DataFrame
            One row per scenario, estimator and parameter, with the following columns. Each column from `bias` to
            `power` has its Monte Carlo standard error in a column such as `bias_mcse`.

            - `truth`, `mean`: the true value and the mean estimate.
            - `bias`, `bias_percent`: the bias, and the bias as a percentage of a nonzero true value.
            - `mcsd`, `mean_se`: the standard deviation of the estimates, and their mean standard error.
            - `mse`: the mean squared error.
            - `mise`: a curve's squared error, averaged over points and replicates. It is absent without curves.
            - `coverage`, `length`, `power`: the proportion of intervals that contain the true value, their mean
              length, and the proportion that exclude zero.
            - `n`, `n_failed`, `n_warned`: the numbers of replicates that were used, that gave no estimate, and that
              issued a warning.
        """
        rows = {}
        for key, values, truth, codes in self._iterate_groups():
            valid_values = values[~np.isnan(values[:, 0])]
            row: dict[str, Any] = {
                "truth": np.nan if isinstance(truth, pd.Series) else truth,
                "n": len(valid_values),
                "n_failed": len(values) - len(valid_values),
                "n_warned": np.count_nonzero(codes > 0),
            }
            if len(valid_values):
                row |= (
                    performance.compute_curve_measures(valid_values)
                    if isinstance(truth, pd.Series)
                    else performance.compute_scalar_measures(valid_values, truth)
                )
            rows[key] = row
        measures = [
            name
            for name in performance.MEASURES
            if name != "mise" or any(any(scenario_truth.is_curve) for scenario_truth in self._task.truths)
        ]
        columns = ["truth", "mean", *measures, "n", "n_failed", "n_warned", *(f"{name}_mcse" for name in measures)]
        return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=self._index_names), columns)

    def summary(self) -> Summary:
        """Return a printable report of the study.

        Returns
        -------
        Summary
            The main performance measures, their Monte Carlo standard errors, and the most frequent error and warning.
        """
        table, (scenario_count, replicate_count) = self.table(), self._store.is_done.shape
        measures = [name for name in ("bias", "mcsd", "mse", "mise", "coverage", "length", "power") if name in table]
        return Summary(
            "Simulation study",
            {
                "Replicates": f"{replicate_count:,}"
                + f" in each of {scenario_count:,} scenarios" * (scenario_count > 1),
                "Intervals": f"{100 * self.level:g}%",
            },
            {
                "Performance": table[["truth", *measures, "n_failed"]],
                "Monte Carlo standard errors": table[[f"{name}_mcse" for name in measures]].set_axis(measures, axis=1),
            },
            self._list_notes(),
        )

    def data(self, replicate: int, /, **scenario: Any) -> Any:
        """Regenerate the data of one replicate.

        Parameters
        ----------
        replicate : int
            The zero-based index of the replicate.
        **scenario
            The scenario's values by name. Omit them if the study has no scenarios.

        Returns
        -------
        object
            The return value of the study's `generate` function.

        Raises
        ------
        ModelError
            If the study has no such scenario, or was loaded from a file.
        """
        return self._task.generate_data(
            self._find_scenario_index(scenario), validate_integer("replicate", replicate, 0, MAX_REPLICATE_INDEX)
        )

    def rerun(self, replicate: int, estimator: str, /, **scenario: Any) -> Any:
        """Run one estimator on one replicate in this process, without catching its exceptions or warnings.

        Parameters
        ----------
        replicate : int
            The zero-based index of the replicate.
        estimator : str
            A key of the study's `estimators`.
        **scenario
            The scenario's values by name. Omit them if the study has no scenarios.

        Returns
        -------
        object
            The return value of the estimator.

        Raises
        ------
        ModelError
            If the study has no such estimator or scenario, or was loaded from a file.
        """
        if estimator not in self._task.estimators:
            raise ModelError(f"estimator must be one of {list(self._task.estimators)}, not {estimator!r}.")
        return self._task.run_estimator(estimator, self.data(replicate, **scenario), replicate)

    @property
    def _index_names(self) -> list[str]:
        return [*self._task.scenarios[0], "estimator", "parameter"]

    def _iterate_groups(self) -> Iterator[tuple[tuple[Any, ...], FloatArray, Any, Any]]:
        """Yield the index key, estimates, true value and message codes for each scenario, estimator and parameter.

        A parameter that an estimator never reports is skipped, unless that estimator has no estimates at all.
        """
        task, store = self._task, self._store
        for scenario, truth, values, codes in zip(task.scenarios, task.truths, store.values, store.codes, strict=True):
            for estimator_index, estimator in enumerate(task.estimators):
                estimates, estimator_codes = values[:, estimator_index], codes[:, estimator_index]
                is_reported = ~np.isnan(estimates[:, :, 0]).all(axis=0)
                for index, (name, true_value) in enumerate(truth.values.items()):
                    if is_reported[index] or not is_reported.any():
                        yield (*scenario.values(), estimator, name), estimates[:, index], true_value, estimator_codes

    def _find_scenario_index(self, scenario: dict[str, Any]) -> int:
        if scenario not in self._task.scenarios:
            raise ModelError(
                f"There is no scenario {scenario}. "
                f"Pass a scenario's values as keyword arguments, such as {self._task.scenarios[0]}."
            )
        return self._task.scenarios.index(scenario)

    def _list_notes(self) -> list[str]:
        """Return a note on the failed fits, if any, followed by a note on the fits with warnings, if any."""
        codes, texts, notes = self._store.codes, list(self._store.message_codes), []
        for message_indices, description in (
            (-codes[codes < 0], "failed and are excluded"),
            (codes[codes > 0], "issued a warning and are included"),
        ):
            if len(message_indices):
                most_frequent = texts[np.bincount(message_indices).argmax()]
                notes.append(
                    f"{len(message_indices):,} of {codes.size:,} fits {description}. "
                    f"The messages attribute lists them; the most frequent is {most_frequent}"
                )
        return notes

    def _to_record(self) -> Record:
        return StudyRecord.from_study(self._task, self._store)

    @classmethod
    def _from_record(cls, raw: RawRecord) -> Self:
        record = raw.decode(StudyRecord)
        return cls(task := record.to_task(), record.to_store(task))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_result, (pickle_job(self._task), self._store)

    def __repr__(self) -> str:
        return f"<StudyResult: {self._store.codes.size:,} fits, {self.n_failed:,} failed>"


def _unpickle_result(pickled_task: bytes, store: ReplicateStore) -> StudyResult:
    return StudyResult(pickle.loads(pickled_task), store)
