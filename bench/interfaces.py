"""Comparisons of the array interface with C++, reading with Arrow, saving with pickle, and the command with R."""

import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import (
    BENCH_DIRECTORY,
    Comparison,
    format_time,
    measure_peak_memory,
    print_comparisons,
    print_table,
    time_call,
    time_interleaved,
)

import longcop as lc
from longcop import arrays, cython_special
from longcop._native import INSTRUCTION_SET

FORMULA = "y ~ t + x + (1 + t | id)"


def simulate_visits(n):
    rng = np.random.default_rng(n)
    subject, t, shared_noise = np.arange(n) // 8 + 1, np.arange(n) % 8 + rng.uniform(size=n), rng.normal(size=n)
    y, second_outcome = (
        (rng.normal(size=(n, 2))[subject] * np.column_stack([np.ones(n), t / 4])).sum(axis=1) + shared_noise + noise
        for noise in rng.normal(size=(2, n))
    )
    frame = pd.DataFrame({"id": subject, "t": t, "y": y, "other": second_outcome, "x": rng.normal(size=n)}).round(5)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(subject % 900 + np.arange(n) % 8 * 30, "D")
    return frame.assign(arm=np.array(["placebo", "low dose", "high dose"])[subject % 3], date=days)


def build_native_program():
    build_directory = BENCH_DIRECTORY.parent / "build" / "bench"
    options = [
        f"-DLONGCOP_EIGEN_DIR={distribution('cmeel-eigen').locate_file('cmeel.prefix/include/eigen3')}",
        f"-DLONGCOP_BOOST_DIR={distribution('libboost-headers').locate_file('libboost_headers/include')}",
        f"-DLONGCOP_LEVELS={INSTRUCTION_SET}",
        "-DCMAKE_BUILD_TYPE=Release",
    ]
    for command in (
        ["-S", BENCH_DIRECTORY / "native", "-B", build_directory, "-GNinja", *options],
        ["--build", build_directory],
    ):
        subprocess.run(["cmake", *command], stdout=subprocess.DEVNULL, check=True)
    return build_directory / "timing"


def compare_arrays_with_native(program):
    """Alternate the Python and C++ runs, so that both are measured under the same machine load."""
    for n in (200, 1000, 8000):
        frame = simulate_visits(n)
        subject, t, y, other = (frame[name].to_numpy(copy=True) for name in ("id", "t", "y", "other"))
        x = np.column_stack([np.ones(n), t, frame.x])
        first, second = arrays.Outcome(y, x, x[:, :2]), arrays.Outcome(other, x, x[:, :2])
        fits = {
            "mixed": (partial(arrays.fit_mixed, first, subject, t, threads=1), "llf"),
            "joint": (partial(arrays.fit_joint, first, second, subject, t, threads=1), "copula_llf"),
            "median": (partial(arrays.fit_median, y, x, subject), "objective"),
        }
        with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as native:
            print(n, frame.iloc[:, :5].to_csv(sep=" ", header=False, index=False), file=native.stdin)
            for model, (fit, objective) in fits.items():
                longcop_seconds = native_seconds = np.inf
                for _ in range(200):
                    print(model, file=native.stdin, flush=True)
                    seconds, value = map(float, native.stdout.readline().split())
                    native_seconds = min(native_seconds, seconds)
                    for _ in range(5):
                        start, result = time.perf_counter(), fit()
                        longcop_seconds = min(longcop_seconds, time.perf_counter() - start)
                assert np.isclose(getattr(result, objective), value, 1e-6)
                overhead_text = f"{1e6 * (longcop_seconds - native_seconds):.0f} µs" + ", MISSED" * (
                    longcop_seconds - native_seconds > 50e-6
                )
                yield [f"{model}, {n:,} rows", format_time(native_seconds), format_time(longcop_seconds), overhead_text]


def compare_csv_reading(directory):
    path = directory / "visits.csv"
    for n, threads, label_suffix, write_options, parse_options, convert_options in (
        (10**6, 1, "", {}, {}, {}),
        (10**6, 2, ", two threads", {}, {}, {}),
        (10**6, 1, ", decimal commas", {"sep": ";", "decimal": ","}, {"delimiter": ";"}, {"decimal_point": ","}),
        (10**7, 1, "", {}, {}, {}),
    ):
        pa.set_cpu_count(threads)
        simulate_visits(n).to_csv(path, index=False, **write_options)
        options = {
            "parse_options": pyarrow.csv.ParseOptions(**parse_options),
            "convert_options": pyarrow.csv.ConvertOptions(**convert_options),
        }
        longcop_seconds, result = time_call(partial(lc.read, path), 3)
        arrow_seconds, expected = time_call(
            lambda arrow_options=options: pyarrow.csv.read_csv(path, **arrow_options).to_pandas(date_as_object=False), 3
        )
        agreement = "equal" if (result == expected).all(axis=None) else "DIFFERENT"
        yield Comparison(
            f"Read {n:,} rows{label_suffix}", "pyarrow.csv, to pandas", longcop_seconds, arrow_seconds, 0.67, agreement
        )
        if (n, label_suffix) == (10**6, ""):
            megabytes = measure_peak_memory("from longcop import read", f"read({str(path)!r})")
            size = path.stat().st_size / 1e6
    pa.set_cpu_count(1)
    print(f"Reading {size:.0f} MB adds {megabytes:.0f} MB at its peak.\n")


def measure_save_and_load(directory):
    for n in (1000, 10**6):
        seconds, fit = time_call(partial(lc.MixedModel(FORMULA, time="t").fit, simulate_visits(n), threads=1))
        save_seconds, _ = time_call(partial(fit.save, directory / "fit"))
        load_seconds, _ = time_call(partial(lc.load, directory / "fit"))
        sizes = (directory / "fit").stat().st_size, len(pickle.dumps(fit))
        yield [
            f"{n:,}",
            *map(format_time, (seconds, save_seconds, load_seconds)),
            *(f"{size / 1e6:.3g} MB" for size in sizes),
        ]


def compare_commands(directory):
    run_process = partial(subprocess.run, capture_output=True, check=True)

    def time_commands(longcop_command, peer_command):
        if peer_command is None:
            return time_call(partial(run_process, longcop_command), 20)[0], None
        return [
            seconds
            for seconds, _ in time_interleaved(
                [partial(run_process, longcop_command), partial(run_process, peer_command)], 20, 2
            )
        ]

    longcop, rscript = (sys.executable, "-m", "longcop"), shutil.which("Rscript")
    has_peer = rscript and not subprocess.run([rscript, "-e", "library(lmerTest)"], capture_output=True).returncode
    times = time_commands((*longcop, "--help"), (sys.executable, "-c", "import numpy"))
    yield Comparison("longcop --help", "import numpy", *times, 1)
    for n in (1000, 30_000, 10**6):
        simulate_visits(n).to_csv(path := directory / "visits.csv", index=False)
        peer = (rscript, BENCH_DIRECTORY / "lme4_command.R", path) if has_peer else None
        times = time_commands((*longcop, "mixed", path, FORMULA, "--threads=1"), peer)
        yield Comparison(f"longcop mixed, {n:,} rows", "Rscript, lmerTest", *times, 2)


def measure_kernels():
    for name, arguments in (
        ("copula_logpdf", ("gumbel", 0.3, 0.6, 2)),
        ("copula_hfunc", ("t", 0.3, 0.6, 0.5, 0, 4)),
        ("debye", (1, 1.5)),
        ("covariance", ("iou", 1, 2, 0.5)),
    ):
        call = partial(getattr(cython_special, name), *arguments)
        yield [
            f"{name}{arguments}",
            format_time(time_call(lambda function=call: [function() for _ in range(1000)])[0] / 1000),
        ]


def main():
    print_table(["Fit", "C++", "longcop.arrays", "Extra"], compare_arrays_with_native(build_native_program()))
    print()
    print_table(["One point", "Time"], measure_kernels())
    with tempfile.TemporaryDirectory() as name:
        print()
        print_comparisons(list(compare_csv_reading(Path(name))))
        print()
        print_table(["Rows", "Fit", "Save", "Load", "File", "Pickle"], measure_save_and_load(Path(name)))
        print()
        print_comparisons(compare_commands(Path(name)))
