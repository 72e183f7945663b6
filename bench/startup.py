"""The time to import, each in a fresh process."""

import subprocess
import sys

from harness import Comparison, print_comparisons


def measure_import_time(module):
    program = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(7))


def main():
    numpy_seconds = measure_import_time("numpy")
    print_comparisons(
        Comparison(f"import {name}", "import numpy", measure_import_time(name), numpy_seconds, 0.5)
        for name in ("longcop", "longcop.copulas")
    )
