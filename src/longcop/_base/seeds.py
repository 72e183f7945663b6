"""Random generators and the seeds of the core."""

from contextvars import ContextVar

import numpy as np

from longcop._base.exceptions import ModelError

type Seed = int | np.random.Generator | None

replicate_rng: ContextVar[np.random.Generator | None] = ContextVar("replicate_rng", default=None)
"""The generator of the current study replicate, which is used when `seed` is None."""


def make_rng(seed: Seed) -> np.random.Generator:
    """Return a generator for `seed`. If `seed` is None inside a study, return the replicate's generator."""
    try:
        return np.random.default_rng(replicate_rng.get() if seed is None else seed)
    except TypeError, ValueError:
        raise ModelError(f"The seed must be a non-negative int or a numpy Generator, not {seed!r}.") from None


def draw_core_seed(seed: Seed) -> int:
    """Draw a 64-bit seed for the core's generator. If `seed` is a Generator, this advances its state."""
    return int(make_rng(seed).integers(2**64, dtype=np.uint64))
