"""Copula functions compared with pyvinecopulib."""

from functools import partial

import numpy as np
from harness import Comparison, import_optional, print_comparisons, print_table, time_call

from longcop.copulas import Clayton, Frank, Gaussian, Gumbel, Joe, StudentT

PEER = "pyvinecopulib"
COPULAS = {
    "Gaussian": Gaussian(0.6),
    "t, df 4": StudentT(0.6, 4),
    "t, df 4.5": StudentT(0.6, 4.5),
    "Clayton": Clayton(2),
    "Frank": Frank(5),
    "Gumbel": Gumbel(2),
    "Joe": Joe(2.5),
}
EXP_LOG_COUNTS = {"Clayton": (2, 3), "Frank": (3, 1), "Gumbel": (2, 6), "Joe": (2, 4)}
pv = import_optional(PEER)


def to_peer_copula(copula):
    family = getattr(pv.BicopFamily, "student" if copula.df else copula.name)
    return pv.Bicop(family=family, parameters=np.array([[copula.theta], *([[copula.df]] if copula.df else [])]))


def compare_pointwise(label, method, peer_function, point_count, target_ratio):
    for name, copula in COPULAS.items():
        points = np.asfortranarray(copula.rvs(point_count, random_state=1))
        longcop_seconds, values = time_call(partial(getattr(copula, method), *points.T, threads=1), 0.3)
        peer_seconds, expected = (
            time_call(partial(peer_function, to_peer_copula(copula), points), 0.3) if pv else (None, values)
        )
        yield Comparison(
            f"{label}, {point_count:,} points, {name}",
            PEER,
            longcop_seconds,
            peer_seconds,
            target_ratio,
            f"{abs(values - expected).max():.0e}",
        )


def fit_peer_copula(copula, points):
    fitted = to_peer_copula(copula)
    fitted.fit(points, pv.FitControlsBicop(parametric_method="mle", num_threads=1))
    return type(copula)(*fitted.parameters.ravel())


def compare_fits(point_count, target_ratio):
    for name, copula in COPULAS.items():
        if name == "t, df 4":
            continue
        points = np.asfortranarray(copula.rvs(point_count, random_state=2))
        longcop_seconds, fitted = time_call(partial(type(copula).fit, *points.T, threads=1))
        peer_seconds, expected = time_call(partial(fit_peer_copula, copula, points)) if pv else (None, fitted)
        llf_difference = (fitted.logpdf(*points.T) - expected.logpdf(*points.T)).sum()
        yield Comparison(
            f"Fit, {point_count:,} points, {name}",
            PEER,
            longcop_seconds,
            peer_seconds,
            target_ratio,
            f"llf {llf_difference:+.0e}",
        )


def run_comparisons():
    yield from compare_pointwise("Log-density", "logpdf", lambda peer, points: np.log(peer.pdf(points)), 1_000_000, 5)
    yield from compare_fits(100_000, 10)
    yield from compare_pointwise("Log-density", "logpdf", lambda peer, points: np.log(peer.pdf(points)), 1000, 2)
    yield from compare_fits(1000, 2)
    for method, peer_method in (("cdf", "cdf"), ("hfunc", "hfunc1"), ("hinv", "hinv1")):
        yield from compare_pointwise(
            method, method, lambda peer, points, m=peer_method: getattr(peer, m)(points), 100_000, 2
        )


def compare_with_numpy_ufuncs(point_count=16_384):
    """Compare each log-density with the cost in NumPy of the exp and log calls in its formula."""
    points, out = np.random.default_rng(1).uniform(size=(2, point_count)), np.empty(point_count)
    exp_seconds, log_seconds = (
        time_call(partial(function, points[0], out), 0.2)[0] / point_count for function in (np.exp, np.log)
    )
    for name, (exp_count, log_count) in EXP_LOG_COUNTS.items():
        longcop_seconds, baseline_seconds = (
            time_call(partial(COPULAS[name].logpdf, *points, threads=1), 0.2)[0] / point_count,
            exp_count * exp_seconds + log_count * log_seconds,
        )
        yield [
            name,
            str(exp_count),
            str(log_count),
            f"{longcop_seconds * 1e9:.1f}",
            f"{baseline_seconds * 1e9:.1f}",
            f"{longcop_seconds / baseline_seconds:.1f}",
        ]


def main():
    print_comparisons(run_comparisons())
    print()
    print_table(["Family", "exp", "log", "ns a point", "Their bare cost", "Over that"], compare_with_numpy_ufuncs())
