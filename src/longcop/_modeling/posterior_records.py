"""The saved draws of a posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.core_types import CoreRun
from longcop._base.records import NonFiniteArray, Record
from longcop._base.specification import encode_specification
from longcop.priors import Prior, decode_priors

DIAGNOSTIC_COUNT = 6


@dataclass(frozen=True)
class RunRecord(Record):
    """The saved form of a `CoreRun`. `values` has shape (parameters and state, chains, draws)."""

    values: FloatArray
    diagnostics: NonFiniteArray
    warmup: int
    n_divergent: int
    divergent_draws: IndexArray


@dataclass(frozen=True)
class DrawsRecord(Record):
    """The parameter names, the sampler's output and the specified priors."""

    names: list[str]
    run: RunRecord
    priors: list[tuple[str, Any]]

    @classmethod
    def from_draws(cls, names: Sequence[str], run: CoreRun, priors: Mapping[str, Prior]) -> Self:
        run_record = RunRecord(
            values=run["values"],
            diagnostics=run["diagnostics"],
            warmup=run["warmup"],
            n_divergent=run["n_divergent"],
            divergent_draws=run["divergent_draws"],
        )
        return cls(list(names), run_record, [(name, encode_specification(prior)) for name, prior in priors.items()])

    def to_draws(self, state_size: int | None = None) -> tuple[tuple[str, ...], CoreRun, dict[str, Prior]]:
        """Return the names, run and priors. Each draw has `state_size` values after the named ones, if given."""
        run, name_count = self.run, len(self.names)
        run.check_shape("values", None if state_size is None else name_count + state_size, None, None)
        run.check_shape("diagnostics", name_count, DIAGNOSTIC_COUNT)
        run.check_shape("divergent_draws", None)
        run.check_field(
            "values", run.values.size and len(run.values) > name_count, f"draws of more than {name_count} values"
        )
        core_run = CoreRun(
            values=run.values,
            diagnostics=run.diagnostics,
            warmup=run.warmup,
            n_divergent=run.n_divergent,
            divergent_draws=run.divergent_draws,
        )
        return tuple(self.names), core_run, decode_priors(dict(self.priors))
