"""Run the tests against the installed package, once for each instruction set that this processor supports."""

import os
import subprocess
import sys
from pathlib import Path

from longcop._native import list_instruction_sets

for instruction_set in list_instruction_sets():
    # Executors, example scripts and separate builds do not depend on the instruction set.
    filter_arguments = (
        []
        if instruction_set == list_instruction_sets()[0]
        else ["-k", "not (test_executors or test_examples_run or compiles)"]
    )
    print(f"Level {instruction_set}", flush=True)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *filter_arguments, *sys.argv[1:]]
    subprocess.run(
        command, cwd=Path(__file__).parents[1], env=os.environ | {"LONGCOP_LEVEL": instruction_set}, check=True
    )
