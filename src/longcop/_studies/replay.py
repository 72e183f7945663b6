"""Reruns stored replicates to detect changes that a fingerprint does not cover."""

import time
from collections.abc import Iterator
from functools import cache
from itertools import zip_longest

import numpy as np

from longcop._base.aliases import FloatArray
from longcop._parallel.scheduler import Chunk
from longcop._studies.store import ReplicateStore
from longcop._studies.task import ReplicateTask

MIN_AUDIT_COUNT = 5
"""The number of replicates per scenario that an audit runs even after `AUDIT_SECONDS` have elapsed."""
AUDIT_SECONDS = 10.0
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-5, 1e-12


class Replay:
    """Compares the current functions with the replicates in `store`, running each replicate at most once."""

    def __init__(self, task: ReplicateTask, store: ReplicateStore) -> None:
        self.task, self.store = task, store
        self.succeeded = store.is_done[:, :, None] & (store.codes >= 0)
        self.checked_count = 0
        self._get_estimates = cache(self._run_replicate)

    def find_first_mismatch(self) -> str | None:
        """Check the first success of each estimator in each scenario, and describe any that differs."""
        scenarios, estimators = np.nonzero(self.succeeded.any(axis=1))
        replicates = self.succeeded.argmax(axis=1)[scenarios, estimators]
        mismatches = map(self._describe_mismatch, scenarios.tolist(), replicates.tolist(), strict=True)
        return next(filter(None, mismatches), None)

    def audit_replicates(self) -> str | None:
        """Check as many replicates as `AUDIT_SECONDS` allows, and describe the first that differs."""
        deadline = time.monotonic() + AUDIT_SECONDS
        for rank, replicates in enumerate(zip_longest(*map(self._rank_replicates, range(len(self.task.scenarios))))):
            for scenario, replicate in enumerate(replicates):
                if rank >= MIN_AUDIT_COUNT and time.monotonic() > deadline:
                    return None
                if replicate is not None:
                    self.checked_count += 1
                    if mismatch := self._describe_mismatch(scenario, replicate):
                        return mismatch
        return None

    def has_transient_failure(self) -> bool:
        """Return whether the first failure of any estimator in any scenario now succeeds."""
        failed = self.store.is_done[:, :, None] & ~self.succeeded
        return any(
            not np.isnan(self._get_estimates(scenario, int(failed[scenario, :, estimator].argmax()))[estimator]).all()
            for scenario, estimator in np.argwhere(failed.any(axis=1)).tolist()
        )

    def run_probe(self) -> None:
        """Run one stored replicate of each scenario, for its side effects on the values that the functions capture."""
        success_counts = self.succeeded.sum(axis=2)
        for scenario in np.flatnonzero(self.store.is_done.any(axis=1)).tolist():
            self._run_replicate(scenario, int(success_counts[scenario].argmax()))

    def _run_replicate(self, scenario: int, replicate: int) -> FloatArray:
        return np.asarray(self.task(Chunk(scenario, replicate, replicate + 1)).values[0])

    def _describe_mismatch(self, scenario: int, replicate: int) -> str | None:
        actual, expected = self._get_estimates(scenario, replicate), self.store.values[scenario][replicate]
        is_close = np.isclose(actual, expected, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE, equal_nan=True)
        differs = ~is_close.all(axis=(1, 2))
        for name, is_mismatch in zip(self.task.estimators, differs & self.succeeded[scenario, replicate], strict=True):
            if is_mismatch:
                return f"estimator {name!r} now returns different estimates for replicate {replicate}"
        return None

    def _rank_replicates(self, scenario: int) -> Iterator[int]:
        """Yield the indices of the successful replicates in `scenario`, with the most extreme estimates first.

        Edits such as trimming or clipping affect only the extreme estimates.
        """
        replicates = np.flatnonzero(self.succeeded[scenario].any(axis=1))
        if len(replicates):
            estimates = np.ma.masked_invalid(self.store.values[scenario][replicates, :, :, 0])
            distances = abs(estimates - estimates.mean(axis=0)) / estimates.std(axis=0)
            yield from replicates[np.argsort(-distances.filled(0).max(axis=(1, 2)), kind="stable")].tolist()
