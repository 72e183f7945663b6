"""In-memory storage for the estimates and messages of a study's replicates."""

import numpy as np

from longcop._base.exceptions import ModelError
from longcop._parallel.scheduler import Chunk
from longcop._studies.task import ChunkOutput, ReplicateTask

MAX_VALUES = 2_000_000_000
"""The maximum number of stored float64 values, which occupy 16 GB."""


class ReplicateStore:
    """The outputs of a study's replicates.

    `values` has an array of shape (replicates, estimators, parameters, 4) per scenario. `is_done` has shape (scenarios,
    replicates), and `codes` has shape (scenarios, replicates, estimators).
    """

    def __init__(self, task: ReplicateTask, replicate_count: int) -> None:
        shapes = [(replicate_count, len(task.estimators), len(truth.values), 4) for truth in task.truths]
        if sum(np.prod(shape, dtype=float) for shape in shapes) > MAX_VALUES:
            raise ModelError(
                "The study's estimates would need over 16 GB. Reduce replicates, scenarios or the parameters in truth."
            )
        self.values = [np.empty(shape) for shape in shapes]
        self.is_done = np.zeros((len(shapes), replicate_count), bool)
        self.codes = np.zeros((*self.is_done.shape, len(task.estimators)), np.int32)
        """Each fit's code from `message_codes`: positive for a warning, negated for a failure, and 0 for no message."""
        self.message_codes = {"": 0}
        self.finished_count = 0

    def add_chunk(self, chunk: Chunk, output: ChunkOutput) -> None:
        """Store the `output` of `chunk`, ignoring any replicates from a checkpoint beyond the requested count."""
        rows = slice(chunk.start, chunk.stop)
        is_done = self.is_done[chunk.group, rows]
        self.finished_count += int(np.count_nonzero(~is_done))
        self.values[chunk.group][rows], is_done[:] = output.values[: len(is_done)], True
        self.codes[chunk.group, rows] = 0
        for replicate, estimator, failed, text in output.messages:
            if replicate < self.is_done.shape[1]:
                code = self.message_codes.setdefault(text, len(self.message_codes))
                self.codes[chunk.group, replicate, estimator] = -code if failed else code

    def discard_failures(self) -> None:
        """Mark every replicate in which any estimator failed as not done."""
        self.is_done[(self.codes < 0).any(axis=2)] = False
        self.finished_count = int(np.count_nonzero(self.is_done))

    def list_missing_chunks(self) -> list[Chunk]:
        """Return one chunk for each maximal range of unfinished replicates in a scenario."""
        scenario_indices, boundaries = np.nonzero(np.diff(self.is_done, axis=1, prepend=True, append=True))
        return list(
            map(
                Chunk, scenario_indices[::2].tolist(), boundaries[::2].tolist(), boundaries[1::2].tolist(), strict=False
            )
        )
