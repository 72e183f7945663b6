"""Timing, peers and the table of ratios."""

import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BENCH_DIRECTORY = Path(__file__).parent


@dataclass
class Comparison:
    """Timings of longcop and a peer. The ratio is `peer_seconds / longcop_seconds`."""

    label: str
    peer: str
    longcop_seconds: float
    peer_seconds: float | None
    target_ratio: float
    agreement: str = ""

    def to_cells(self):
        if self.peer_seconds is None:
            return [
                self.label,
                format_time(self.longcop_seconds),
                f"{self.peer}: not found",
                "",
                f"{self.target_ratio:g}",
                "",
            ]
        ratio = self.peer_seconds / self.longcop_seconds
        target_text = f"{self.target_ratio:g}" + ("" if ratio >= self.target_ratio else ", MISSED")
        ratio_text = f"{ratio:.0f}" if ratio >= 20 else f"{ratio:.2f}" if ratio < 3 else f"{ratio:.1f}"
        return [
            self.label,
            format_time(self.longcop_seconds),
            f"{self.peer}: {format_time(self.peer_seconds)}",
            ratio_text,
            target_text,
            self.agreement,
        ]


def format_time(seconds):
    for unit, unit_seconds in (("s", 1), ("ms", 1e-3)):
        if seconds >= unit_seconds:
            return f"{seconds / unit_seconds:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_table(header, rows):
    for cells in (header, ["---"] * len(header)):
        print("| " + " | ".join(cells) + " |")
    for cells in rows:
        print("| " + " | ".join(cells) + " |", flush=True)


def print_comparisons(comparisons):
    print_table(
        ["Work", "longcop", "Peer", "Ratio", "Target", "Agreement"],
        (comparison.to_cells() for comparison in comparisons),
    )


def time_call(function, budget_seconds=0.7):
    """Return the minimum time and the last result of `function`, run at least twice and for `budget_seconds`."""
    return time_interleaved([function], budget_seconds, 2)[0]


def time_interleaved(functions, budget_seconds, min_rounds):
    """Apply `time_call` to `functions` in alternation, so that drift in machine speed does not bias their ratio."""
    timings, round_count, deadline = [(math.inf, None)] * len(functions), 0, time.perf_counter() + budget_seconds
    while round_count < min_rounds or time.perf_counter() < deadline:
        for i, function in enumerate(functions):
            start = time.perf_counter()
            result = function()
            timings[i] = min(timings[i][0], time.perf_counter() - start), result
        round_count += 1
    return timings


def compute_seconds_per_1000_ess(seconds, draws):
    """Return the seconds per 1,000 effective draws of the slowest parameter. `draws` is parameter by chain by draw."""
    arviz, numpy = map(importlib.import_module, ("arviz", "numpy"))
    return 1000 * seconds / min(float(arviz.ess(numpy.asarray(parameter_draws))) for parameter_draws in draws)


def import_optional(name):
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def run_r_script(package, script, frame, *arguments):
    """Return the JSON output of `script` for `frame`, or None if no Rscript on the PATH has `package`."""
    executables = filter(None, (shutil.which("Rscript", path=directory) for directory in os.get_exec_path()))
    usable_executables = (
        path
        for path in executables
        if not subprocess.run([path, "-e", f"library({package})"], capture_output=True).returncode
    )
    if not (rscript := next(usable_executables, None)):
        return None
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "data.csv"
        frame.to_csv(path, index=False)
        command = [rscript, str(BENCH_DIRECTORY / script), str(path), *map(str, arguments)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)


def measure_peak_memory(setup, statement):
    """Return the peak memory in MB that `statement` adds in a new process. Requires Linux."""
    program = f"""
import re, pathlib
def read_memory_mb(field):
    return int(re.search(field + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) / 1024
{setup}
pathlib.Path("/proc/self/clear_refs").write_text("5")
before = read_memory_mb("VmRSS")
{statement}
print(read_memory_mb("VmHWM") - before)
"""
    return float(
        subprocess.run([sys.executable, "-c", program], cwd=BENCH_DIRECTORY, stdout=subprocess.PIPE, check=True).stdout
    )
