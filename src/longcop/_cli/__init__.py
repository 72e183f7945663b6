"""The `longcop` command. Numerical packages are imported only after argument parsing, so that `--help` is fast."""

import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence

from longcop._cli.parser import parse_arguments
lazy from longcop._cli.commands import run_command
lazy from longcop._cli.messages import format_error

EXIT_FAILURE, EXIT_NOT_CONVERGED, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 1, 3, 130, 141
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments`, by default `sys.argv[1:]`, and return its exit status."""
    options = parse_arguments(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(record=True) as captured_warnings:
        try:
            text, converged = _import_runner(is_standalone=arguments is None)(options, captured_warnings)
            print(text if options.command == "predict" else _CONTROL_CHARACTERS.sub(" ", text), end="", flush=True)
        except KeyboardInterrupt:
            _print_diagnostic("interrupted")
            return EXIT_INTERRUPTED
        except BrokenPipeError:
            # Redirect stdout, since flushing it at exit would raise BrokenPipeError again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return EXIT_BROKEN_PIPE
        except Exception as error:
            if options.traceback:
                raise
            _print_diagnostic(f"error: {format_error(error, options)}")
            return EXIT_FAILURE
    for message in dict.fromkeys(format_error(warning.message, options) for warning in captured_warnings):
        _print_diagnostic(f"warning: {message}")
    return 0 if converged else EXIT_NOT_CONVERGED


def _import_runner(is_standalone: bool) -> Callable[..., tuple[str, bool]]:
    """Import and return `run_command`, excluding the imported objects from garbage collection if `is_standalone`.

    Collections over the libraries' objects, during import and again at exit, take a fifth of a short run.
    """
    if not is_standalone:
        return run_command
    gc.disable()
    runner = run_command  # This access resolves the lazy import.
    gc.freeze()
    gc.enable()
    return runner


def _print_diagnostic(message: str) -> None:
    """Print `message` to stderr as one line without control characters."""
    print("longcop:", *_CONTROL_CHARACTERS.sub(" ", message).split(), file=sys.stderr)
