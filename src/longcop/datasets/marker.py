"""A simulated trial with a disease marker that follows a latent process."""

from typing import Literal

import numpy as np
import pandas as pd

from longcop._base.seeds import Seed, make_rng
from longcop._base.validation import check_choice, validate_integer
from longcop._models.mixed.model import MixedModel
from longcop.serial import IOU, Convolution

_VISIT_COUNT = 10
_MAX_SUBJECTS = 10_000_000

# The structure and the sigma2 for each value of `process`.
_PROCESSES = {
    "convolution": (Convolution(knots=np.linspace(-0.1, 1.2, 5).tolist(), width=1), 0.25),
    "iou": (IOU(alpha=3), 12),
}


def simulate_marker(
    n_subjects: int = 500,
    process: Literal["convolution", "iou"] = "convolution",
    *,
    irregular: bool = False,
    seed: Seed = None,
) -> pd.DataFrame:
    """Simulate a two-arm trial whose outcome follows a latent process, at ten times from 0.1 to 1.

    The mean is `4 - t + 0.5 * arm`. A random intercept of variance 0.5, the latent process and measurement error of
    variance 0.1 are added to it. No row describes a real patient.

    Parameters
    ----------
    n_subjects : int, default 500
        The number of subjects, from 2 to 10,000,000.
    process : {"convolution", "iou"}, default "convolution"
        The latent process. The convolution has a Gaussian kernel of width 1, five knots from -0.1 to 1.2 and `sigma2`
        0.25. The IOU process has `alpha` 3 and `sigma2` 12.
    irregular : bool, default False
        Whether to subtract a uniform random amount of up to 0.1 from each visit time.
    seed : int or numpy.random.Generator, optional
        The random seed or generator.

    Returns
    -------
    pandas.DataFrame
        Ten rows per subject, with the columns `id`, `t`, `arm` and `y`.

    Examples
    --------
    >>> from longcop.datasets import simulate_marker
    >>> simulate_marker(20, seed=1).shape
    (200, 4)
    """
    check_choice("process", process, _PROCESSES)
    rng, subject_count = make_rng(seed), validate_integer("n_subjects", n_subjects, 2, _MAX_SUBJECTS)
    subject_index, visit_index = np.divmod(np.arange(subject_count * _VISIT_COUNT), _VISIT_COUNT)
    t = (visit_index + 1 - bool(irregular) * rng.uniform(size=len(visit_index))) / _VISIT_COUNT
    # These draws are discarded. They advance the generator so that each seed gives the same data in every release.
    rng.normal(size=len(t))
    serial, sigma2 = _PROCESSES[process]
    parameters = {"Intercept": 4, "t": -1, "arm": 0.5, "var(Intercept)": 0.5, "var(nugget)": 0.1, "sigma2": sigma2}
    model = MixedModel("y ~ t + arm + (1 | id)", time="t", serial=serial)
    return model.simulation(pd.DataFrame({"id": subject_index + 1, "t": t, "arm": subject_index % 2}), parameters)(rng)
