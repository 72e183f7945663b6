"""Time each feature against its peer, and print Markdown tables. Name sections to run only those."""

import argparse
import importlib
import os

SECTIONS = [
    "copulas",
    "mixed",
    "processes",
    "sampling",
    "median",
    "bootstrap",
    "joint",
    "studies",
    "interfaces",
    "features",
    "startup",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}")
    sections = parser.parse_args().sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()}")
    # One thread for every peer. This must come before NumPy loads.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ[variable] = "1"
    print(f"Instruction-set level: {importlib.import_module('longcop._native').INSTRUCTION_SET}")
    for section in sections:
        print(f"\n## {section}\n")
        importlib.import_module(section).main()
