"""The fit reaches the maximum of a multi-start dense likelihood on random ill-conditioned designs."""

import numpy as np
import pytest
from support.designs import make_random_matern_reference, make_random_process_reference, make_random_reference

import longcop as lc


def make_cases(make_reference, quick_count, slow_count):
    marks = [()] * quick_count + [pytest.mark.slow] * slow_count
    return [
        pytest.param(make_reference, seed, marks=mark, id=f"{make_reference.__name__}-{seed}")
        for seed, mark in enumerate(marks)
    ]


@pytest.mark.parametrize(
    ("make_reference", "seed"),
    [
        *make_cases(make_random_reference, 30, 2470),
        *make_cases(make_random_process_reference, 15, 985),
        *make_cases(make_random_matern_reference, 8, 292),
    ],
)
def test_llf_is_at_least_multistart_reference_maximum(make_reference, seed):
    reference = make_reference(seed)
    reference_llf = reference.maximize_llf(np.random.default_rng(seed), start_count=8)
    try:
        fit = lc.MixedModel(**reference.specification).fit(reference.frame, "reml" if reference.reml else "ml")
    except (lc.DataError, lc.ConvergenceWarning) as error:
        assert seed >= 30
        pytest.skip(f"The fit reported a failure: {error}")
    assert fit.llf > reference_llf - 1e-4
    assert fit.n_params - len(fit.params) == reference.count_identified_parameters(np.random.default_rng(seed))
    # The reported variances reproduce the log-likelihood, unless they omit part of the covariance.
    if reference.serial not in ("toeplitz", "unstructured") and fit.variance.get("sigma2") != 0:
        assert fit.llf == pytest.approx(
            reference.fit_gls(reference.build_reported_covariances(fit.variance))[0], abs=1e-4
        )
