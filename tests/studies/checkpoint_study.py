"""The study in `version_2.checkpoint`, which an edit to these functions invalidates.

As a script it takes the path of a checkpoint and the number of replicates.
"""

import sys
import time

import numpy as np

import longcop as lc

WEIGHTS = np.arange(1.0, 11.0)
calls = []


def generate_sample(rng):
    calls.append(None)
    time.sleep(0.005)
    return rng.normal(2, 1, len(WEIGHTS))


def estimate_mean(sample, rng, limit=3.5):
    if sample[0] > limit:
        raise ValueError("The first value exceeds the limit.")
    return {"mu": np.average(sample, weights=WEIGHTS)}


def run_study(checkpoint=None, replicates=40):
    options = {"replicates": replicates, "checkpoint": checkpoint, "threads": 1}
    return lc.study(generate_sample, {"mean": estimate_mean}, truth={"mu": 2}, seed=1, **options)


if __name__ == "__main__":
    run_study(sys.argv[1], int(sys.argv[2]))
