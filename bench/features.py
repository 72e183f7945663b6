"""Every public feature at three sizes, on a cohort unlike the other sections' trials."""

import ctypes
import gc
import re
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from copulas import pv, to_peer_copula
from harness import format_time, import_optional, print_table, run_r_script
from matplotlib.figure import Figure

import longcop as lc
from longcop import arrays

SIZES, SAMPLED_SIZES, MEDIAN_SIZES = (1000, 30_000, 1_000_000), (1000, 5000, 30_000), (250, 1000, 4000)
TERMS, SINGLE_THREAD = "t * arm + age", {"threads": 1}
Y_MODEL, Z_MODEL = (lc.MixedModel(f"{name} ~ {TERMS} + (1 + t | id)", time="t") for name in "yz")
MEDIAN_MODEL = lc.MedianModel("skewed ~ arm + age", subject="id", time="t")


def simulate_cohort(row_count):
    """Return shuffled rows with text ids, irregular times and from one to dozens of visits per subject."""
    rng = np.random.default_rng(row_count)
    subject = np.cumsum(rng.uniform(size=row_count) < 1 / 6)
    intercept, slope, phase, age = rng.normal(size=(4, subject[-1] + 1))[:, subject]
    t, (shared_noise, z_noise, skewed_noise) = rng.uniform(0, 5, row_count), rng.normal(size=(3, row_count))
    columns = {
        "id": np.char.add("P", subject.astype(str)),
        "t": t,
        "arm": np.array(["placebo", "low", "high"])[subject % 3],
        "age": 60 + 9 * age,
        "y": 10 + intercept + (0.3 + slope / 4) * t + np.sin(2 * t + 9 * phase) / 2 + shared_noise,
        "z": (intercept + phase) * 0.7 + (slope + age) * t / 8 + 0.6 * shared_noise + 0.8 * z_noise,
        "skewed": age + np.sqrt(t) + np.exp(0.5 * intercept + 0.6 * skewed_noise),
    }
    return pd.DataFrame(columns).sample(frac=1, random_state=1, ignore_index=True)


def read_memory_mb(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure_time_and_memory(function):
    """Return the minimum time of `function` and the peak memory in MB that its first call adds. Requires Linux."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    baseline_mb, times, peak_mb = read_memory_mb("VmRSS"), [], None
    while sum(times) < 0.25 or (len(times) < 2 and times[0] < 2):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
        peak_mb = read_memory_mb("VmHWM") - baseline_mb if peak_mb is None else peak_mb
    return min(times), peak_mb


def draw_plot(plot, *arguments, **options):
    return plot(*arguments, ax=Figure().subplots(), **options)


def make_cli_call(*arguments):
    return partial(
        subprocess.run, [sys.executable, "-m", "longcop", *map(str, arguments)], capture_output=True, check=True
    )


def make_result_benchmarks(result, directory, **actions):
    """Return a callable for each of `actions`, applied to a copy of `result` with empty caches."""
    result.save(path := directory / "result")
    actions |= {"save": lambda fitted: fitted.save(path), "load": lambda fitted: lc.load(path)}
    return {name: lambda action=action: action(replace(result)) for name, action in actions.items()}


def to_arrays(frame):
    subject, t = pd.factorize(frame.id)[0], frame.t.to_numpy()
    arms = pd.get_dummies(frame.arm).to_numpy(float)
    x = np.column_stack([arms, arms * t[:, None], frame.age])
    z = np.column_stack([np.ones(len(t)), t])
    return *(arrays.Outcome(frame[name].to_numpy(), x, z) for name in "yz"), subject, t


def make_mixed_benchmarks(frame, directory):
    fit, (y, _, *visits), csv_path = Y_MODEL.fit(frame, **SINGLE_THREAD), to_arrays(frame), directory / "visits.csv"
    fit.save(directory / "fit")
    serial_benchmarks = {
        f"fit, {name}": partial(
            lc.MixedModel(f"y ~ {TERMS} + (1 | id)", time="t", serial=name).fit, frame, **SINGLE_THREAD
        )
        for name in ("matern32", "iou")
    }
    benchmarks = {"fit": lambda: Y_MODEL.fit(frame, **SINGLE_THREAD).bse, **serial_benchmarks} | make_result_benchmarks(
        fit,
        directory,
        dof=lambda fitted: fitted.dof,
        anova=lambda fitted: fitted.anova(),
        summary=lambda fitted: str(fitted.summary()),
        robust=lambda fitted: fitted.robust().table(),
        random_effects=lambda fitted: fitted.random_effects,
        residuals=lambda fitted: fitted.residuals(),
        predict=lambda fitted: fitted.predict(frame),
        simulate=lambda fitted: fitted.simulate(1),
        **{"bootstrap of 20": lambda fitted: fitted.bootstrap(20, seed=1, **SINGLE_THREAD)},
        **{
            f"plot.{name}": partial(draw_plot, getattr(lc.plot, name))
            for name in ("variogram", "profiles", "residuals")
        },
    )
    benchmarks["arrays.fit_mixed"] = partial(arrays.fit_mixed, y, *visits, **SINGLE_THREAD)
    benchmarks["longcop mixed"] = make_cli_call("mixed", csv_path, Y_MODEL.formula, "--threads=1")
    benchmarks["longcop predict"] = make_cli_call("predict", directory / "fit", csv_path)
    peer_seconds = run_r_script("lmerTest", "lme4_features.R", frame) or {}
    if peer := import_optional("mixedlm_rs"):
        refit = partial(peer.mixedlm(f"y ~ {TERMS}", frame, groups="id", re_formula="~t").fit)
        total_seconds = measure_time_and_memory(
            lambda: peer.mixedlm(f"y ~ {TERMS}", frame, groups="id", re_formula="~t").fit().bse
        )[0]
        fit_seconds = measure_time_and_memory(refit)[0]
        for name, member in (("fit", "bse"), ("random_effects", "random_effects"), ("residuals", "resid")):
            extra_seconds = max(
                measure_time_and_memory(lambda member=member: getattr(refit(), member))[0] - fit_seconds, 0
            ) * (name != "fit")
            peer_seconds[name] = min(peer_seconds.get(name, np.inf), total_seconds + extra_seconds)
    return benchmarks, peer_seconds


def make_joint_benchmarks(frame, directory):
    model = lc.CopulaModel(Y_MODEL, Z_MODEL, copula="frank")
    benchmarks = {
        "fit": lambda: model.fit(frame, **SINGLE_THREAD).dependence(),
        "fit, auto": partial(lc.CopulaModel(Y_MODEL, Z_MODEL, copula="auto").fit, frame, **SINGLE_THREAD),
        "fit, a spline": lambda: (
            lc.CopulaModel(Y_MODEL, Z_MODEL, dependence="bs(t, df=4)").fit(frame, **SINGLE_THREAD).table()
        ),
    } | make_result_benchmarks(
        model.fit(frame, **SINGLE_THREAD),
        directory,
        summary=lambda fitted: str(fitted.summary()),
        gof=lambda fitted: fitted.gof(seed=1),
        predict=lambda fitted: fitted.predict(frame),
        probability=lambda fitted: fitted.probability(frame, below={"y": 10, "z": 0}),
        simulate=lambda fitted: fitted.simulate(1),
        **{"bootstrap of 20": lambda fitted: fitted.bootstrap(20, seed=1, **SINGLE_THREAD)},
        **{f"plot.{name}": partial(draw_plot, getattr(lc.plot, name)) for name in ("contours", "corrgram")},
    )
    benchmarks["arrays.fit_joint"] = partial(arrays.fit_joint, *to_arrays(frame), copula="frank", **SINGLE_THREAD)
    benchmarks["longcop joint"] = make_cli_call(
        "joint", directory / "visits.csv", Y_MODEL.formula, Z_MODEL.formula, "--threads=1"
    )
    return benchmarks, {}


def make_m_estimator_benchmarks(frame, directory):
    benchmarks = {"fit": lambda: MEDIAN_MODEL.fit(frame).bse}
    benchmarks |= make_result_benchmarks(
        MEDIAN_MODEL.fit(frame),
        directory,
        summary=lambda fitted: str(fitted.summary()),
        predict=lambda fitted: fitted.predict(frame),
    )
    y, _, subject, _ = to_arrays(frame)
    benchmarks["arrays.fit_median"] = partial(arrays.fit_median, frame.skewed.to_numpy(), y.x, subject)
    options = "--subject=id", "--time=t", "--method=l1"
    return benchmarks | {
        "longcop median": make_cli_call("median", directory / "visits.csv", MEDIAN_MODEL.formula, *options)
    }, {}


def make_posterior_benchmarks(model, frame, directory):
    sample, new_rows = partial(model.sample, frame, draws=500, seed=1, **SINGLE_THREAD), frame[:200]
    benchmarks = {"sample, 2,000 draws": sample} | make_result_benchmarks(
        result := sample(),
        directory,
        table=lambda fitted: fitted.table(),
        summary=lambda fitted: str(fitted.summary()),
        to_arviz=lambda fitted: fitted.to_arviz(),
        **{"predict, 200 rows": lambda fitted: fitted.predict(new_rows)},
    )
    arviz = import_optional("arviz")
    return benchmarks, {
        "table alone": measure_time_and_memory(partial(arviz.summary, dict(result.draws)))[0]
    } if arviz else {}


def make_copula_benchmarks(frame, directory):
    benchmarks, peer_seconds, n = {}, {}, len(frame)
    for copula in (lc.copulas.Gaussian(0.3), lc.copulas.StudentT(0.8, 6.5), lc.copulas.Joe(3)):
        points = np.asfortranarray(copula.rvs(n, 1))
        benchmarks[f"rvs, {copula.name}"] = partial(copula.rvs, n, 1, **SINGLE_THREAD)
        benchmarks[f"cdf, {copula.name}"] = partial(copula.cdf, *points.T, **SINGLE_THREAD)
        if pv:
            peer_seconds[f"rvs, {copula.name} alone"] = measure_time_and_memory(
                partial(to_peer_copula(copula).simulate, n)
            )[0]
            peer_seconds[f"cdf, {copula.name} alone"] = measure_time_and_memory(
                partial(to_peer_copula(copula).cdf, points)
            )[0]
    return benchmarks, peer_seconds


def print_suite(title, make_benchmarks, sizes):
    """Print timings. Peer ratios include the fit time on both sides, unless the peer's key ends in "alone"."""
    times, peaks, ratios = {}, {}, {}
    for n in sizes:
        with tempfile.TemporaryDirectory() as name:
            (frame := simulate_cohort(n)).to_csv(Path(name) / "visits.csv", index=False)
            benchmarks, peer_seconds = make_benchmarks(frame, Path(name))
            for feature, function in benchmarks.items():
                seconds, peaks[feature] = measure_time_and_memory(function)
                times.setdefault(feature, []).append(seconds)
                total_seconds = seconds + (times["fit"][-1] if feature in peer_seconds and feature != "fit" else 0)
                peer_duration = peer_seconds.get(feature) or peer_seconds.get(f"{feature} alone")
                ratios.setdefault(feature, []).append(f"{peer_duration / total_seconds:.3g}" if peer_duration else "")
    fit_seconds = next(iter(times.values()))[-1]
    header = [title, *(f"{n:,} rows" for n in sizes), "Growth", "Peak MB", "Over the first", "Peer over longcop"]
    rows = (
        [
            feature,
            *map(format_time, durations),
            f"{np.log(durations[2] / durations[1]) / np.log(sizes[2] / sizes[1]):.2f}",
            "" if feature.startswith("longcop") else f"{peaks[feature]:.0f}",
            f"{durations[-1] / fit_seconds:.2g}",
            ", ".join(filter(None, ratios[feature])),
        ]
        for feature, durations in times.items()
    )
    print_table(header, rows)
    print()


SUITES = {
    "Mixed model": (make_mixed_benchmarks, SIZES),
    "Two outcomes": (make_joint_benchmarks, SIZES),
    "M-estimator": (make_m_estimator_benchmarks, SIZES),
    "Mixed posterior": (partial(make_posterior_benchmarks, Y_MODEL), SAMPLED_SIZES),
    "Median posterior": (partial(make_posterior_benchmarks, MEDIAN_MODEL), MEDIAN_SIZES),
    "Copulas": (make_copula_benchmarks, SIZES),
}


def main():
    with warnings.catch_warnings(action="ignore"):
        for title, (suite, sizes) in SUITES.items():
            print_suite(title, suite, sizes)
