"""The task that generates each replicate's data and runs the estimators on it, and the validation of scenarios."""

import copy
import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from longcop._base.aliases import FloatArray
from longcop._base.exceptions import ModelError
from longcop._base.seeds import replicate_rng
from longcop._parallel.scheduler import Chunk
from longcop._studies.isolation import isolate_replicates
from longcop._studies.redaction import format_message
from longcop._studies.truth import Truth

type Estimator = Callable[[Any, np.random.Generator], Any]
MAX_SCENARIOS = 100_000
GENERATE_STREAM_KEY = 0
RESERVED_NAMES = ("replicate", "estimator", "parameter", "failed", "message")


class ReplicateMessage(NamedTuple):
    """An error or warning, with the indices of the replicate and the estimator that produced it."""

    replicate: int
    estimator: int
    failed: bool
    text: str


class ChunkOutput(NamedTuple):
    """The estimates and messages of a chunk of replicates."""

    values: FloatArray
    """The rows from `Truth.extract_estimates`, with shape (replicates, estimators, parameters, 4)."""
    messages: list[ReplicateMessage]


@dataclass(frozen=True, eq=False)
class ReplicateTask:
    """The functions and settings of a study. `truths` has one entry per scenario."""

    generate: Callable[..., Any]
    estimators: dict[str, Estimator]
    scenarios: list[dict[str, Any]]
    truths: list[Truth]
    seed: int
    confidence_level: float

    def __call__(self, chunk: Chunk) -> ChunkOutput:
        """Run the replicates of `chunk`, recording for each estimator its exception or else its first warning."""
        truth, messages = self.truths[chunk.group], []
        values = np.full((chunk.size, len(self.estimators), len(truth.values), 4), np.nan)
        with isolate_replicates() as captured_warnings:
            for row, replicate in zip(values, range(chunk.start, chunk.stop), strict=True):
                try:
                    data = self.generate_data(chunk.group, replicate)
                except Exception as error:
                    text = f"In generate: {format_message(error, None)}"
                    messages += [ReplicateMessage(replicate, index, True, text) for index in range(len(row))]
                    captured_warnings.clear()
                    continue
                generate_warning_count = len(captured_warnings)
                for index, name in enumerate(self.estimators):
                    try:
                        row[index] = truth.extract_estimates(
                            self.run_estimator(name, data, replicate), self.confidence_level
                        )
                        messages += [
                            ReplicateMessage(replicate, index, False, format_message(warning, data))
                            for warning in captured_warnings[:1]
                        ]
                    except Exception as error:
                        messages.append(ReplicateMessage(replicate, index, True, format_message(error, data)))
                    del captured_warnings[generate_warning_count:]
                captured_warnings.clear()
        return ChunkOutput(values, messages)

    def generate_data(self, scenario: int, replicate: int) -> Any:
        with replicate_rng.set(rng := self._make_rng(replicate, GENERATE_STREAM_KEY)):
            return self.generate(rng, **self.scenarios[scenario])

    def run_estimator(self, name: str, data: Any, replicate: int) -> Any:
        """Run the estimator `name` on `data`, which is copied if a mutation could affect another estimator."""
        private_data = copy.deepcopy(data) if len(self.estimators) > 1 else data
        with replicate_rng.set(rng := self._make_rng(replicate, _hash_estimator_name(name))):
            return self.estimators[name](private_data, rng)

    def _make_rng(self, replicate: int, stream_key: int) -> np.random.Generator:
        seed_sequence = np.random.SeedSequence(self.seed, spawn_key=(replicate, stream_key))
        return np.random.Generator(np.random.PCG64(seed_sequence))


@lru_cache
def _hash_estimator_name(name: str) -> int:
    """Return a 64-bit random stream key for `name` that does not depend on the study's other estimators."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])


def expand_scenarios(scenarios: Any) -> list[dict[str, Any]]:
    """Return one validated dict per scenario, given a grid mapping, a list of mappings, a DataFrame or None."""
    if scenarios is None:
        scenarios = [{}]
    elif isinstance(scenarios, pd.DataFrame):
        scenarios = scenarios.to_dict("records")
    elif isinstance(scenarios, Mapping):
        scenarios = _expand_grid(scenarios)
    if not isinstance(scenarios, Sequence) or not all(
        isinstance(scenario, Mapping) and set(scenario) == set(scenarios[0]) for scenario in scenarios
    ):
        raise ModelError("scenarios must be a mapping of lists, a DataFrame, or a list of mappings with the same keys.")
    if not 1 <= len(scenarios) <= MAX_SCENARIOS:
        raise ModelError(f"scenarios must define from 1 to {MAX_SCENARIOS:,} scenarios.")
    names = list(scenarios[0])
    if not all(isinstance(name, str) and name not in RESERVED_NAMES for name in names):
        raise ModelError(f"The names in scenarios must be strings other than {RESERVED_NAMES}; got {names!r:.60}.")
    rows = [
        {str(name): _validate_scenario_value(str(name), scenario[name]) for name in names} for scenario in scenarios
    ]
    if len({tuple(row.values()) for row in rows}) < len(rows):
        raise ModelError("scenarios contains duplicates: two scenarios have the same values.")
    return rows


def _expand_grid(grid: Mapping[Any, Any]) -> list[dict[Any, Any]]:
    """Return every combination of the values in `grid`, stopping after `MAX_SCENARIOS + 1` combinations."""
    if not all(isinstance(values, Sequence | np.ndarray) and not isinstance(values, str) for values in grid.values()):
        raise ModelError("scenarios must map each name to a list of values, such as {'n': [50, 200]}.")
    combinations = itertools.islice(itertools.product(*grid.values()), MAX_SCENARIOS + 1)
    return [dict(zip(grid, values, strict=True)) for values in combinations]


def _validate_scenario_value(name: str, value: Any) -> Any:
    """Return `value` as a built-in string or number, and raise a ModelError for NaN or any other type."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float) or value != value:
        raise ModelError(
            f"scenarios has the value {value!r:.40} for {name!r}. Scenario values index the result table, so they "
            "must be numbers or text."
        )
    return value
