"""The argument parser. An omitted model option is None, so that the specification or the model supplies its value."""

import argparse
import sys
from argparse import BooleanOptionalAction
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from longcop._base.command import Command
from longcop._base.registry import find_module, list_model_packages
lazy from longcop._base.version import get_version
lazy from longcop._native import INSTRUCTION_SET

EXIT_USAGE_ERROR = 2
EXIT_STATUS_HELP = (
    "exit status: 0 success; 1 invalid data, model or file; 2 usage error; "
    "3 output written, but the fit did not converge"
)


class _Parser(argparse.ArgumentParser):
    """An argument parser that reports a usage error on one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_USAGE_ERROR, f"longcop: error: {' '.join(message.split())}. See {self.prog} --help.\n")


class _VersionAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *args: Any, **kwargs: Any) -> NoReturn:
        print(f"longcop {get_version()}, instruction set {INSTRUCTION_SET}")
        parser.exit()


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _build_parser(sys.argv[1:] if arguments is None else arguments)
    options, unparsed_arguments = parser.parse_known_args(arguments)
    # argparse does not consume a positional formula that follows an option.
    if unparsed_arguments and (
        not hasattr(options, "formulas") or any(argument.startswith("-") for argument in unparsed_arguments)
    ):
        parser.error(f"unrecognized arguments: {' '.join(unparsed_arguments)}")
    if unparsed_arguments:
        options.formulas += unparsed_arguments
    return options


def find_model_commands() -> dict[str, Command]:
    """Return the models' subcommands by name, in the order of `--help`."""
    modules = {package.rpartition(".")[2]: find_module(package, "command") for package in list_model_packages()}
    commands = {name: module.COMMAND for name, module in modules.items() if module is not None}
    return dict(sorted(commands.items(), key=lambda item: (item[1].help_order, item[0])))


def _build_parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    description = "Mixed models and copulas for longitudinal data. Each command has its own --help."
    parser = _Parser(prog="longcop", description=description, epilog=EXIT_STATUS_HELP, allow_abbrev=False)
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, help="show the version and the instruction set in use"
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    entries: list[tuple[str, Callable[[argparse.ArgumentParser], None], str, str]] = [
        (name, partial(_add_model_arguments, command), command.description, command.example)
        for name, command in find_model_commands().items()
    ]
    entries += [
        (
            "predict",
            _add_predict_arguments,
            "Predict new rows from a saved fit.",
            "fit.longcop new.csv --table predictions.csv",
        ),
        ("demo", _add_demo_arguments, "Compare five copulas on the data of a liver trial.", "--replicates 200"),
    ]
    for name, add_arguments, description, example in entries:
        subparser = subparsers.add_parser(
            name,
            help=description,
            description=description,
            epilog=f"example:\n  longcop {name} {example}\n\n{EXIT_STATUS_HELP}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if name in arguments:  # Adding every subcommand's options would increase the startup time.
            add_arguments(subparser)
            subparser.add_argument("--traceback", action="store_true", help="print the stack trace of an error")
    return parser


def _add_model_arguments(command: Command, parser: argparse.ArgumentParser) -> None:
    model_group = _add_common_model_arguments(
        parser, " ".join(["FORMULA"] * command.formula_count), command.formula_help
    )
    for flag, keywords in command.arguments.items():
        model_group.add_argument(flag, **keywords)
    parser.set_defaults(robust=False, bootstrap=None, resample=None)
    fitting_group = _add_fitting_arguments(parser, command.methods, command.has_bootstrap)
    if command.has_robust:
        fitting_group.add_argument("--robust", action="store_true", help="add cluster-robust standard errors")


def _add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SAVED FILE [options]"
    parser.add_argument("saved", metavar="SAVED", help="a fit written by --save")
    parser.add_argument("file", metavar="FILE", help="a table of the rows to predict")
    group = parser.add_argument_group("prediction")
    group.add_argument("--population", action="store_const", const=True, help="ignore each subject's observed history")
    group.add_argument(
        "--interval", choices=("confidence", "prediction"), help="interval for the mean, or for a new measurement"
    )
    group.add_argument("--level", type=float, help="confidence level of the intervals (default 0.95)")
    group.add_argument("--outcome", help="outcome of a joint fit to predict from the other outcome")
    group.add_argument(
        "--quantiles",
        type=float,
        nargs="+",
        metavar="P",
        help="quantiles to predict from a Bayesian fit (default 0.25 0.5 0.75)",
    )
    _add_reading_arguments(parser)
    output_group = parser.add_argument_group("output", "By default it prints CSV.")
    output_group.add_argument("--json", action="store_true", help="print one JSON object")
    output_group.add_argument("--table", metavar="CSV", help="write the CSV to this file")


def _add_demo_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--replicates", type=int, default=1000, help="bootstrap replicates per copula (default 1000)")
    parser.add_argument("--seed", type=int, default=1, help="the random seed (default 1)")
    parser.add_argument("--threads", type=int, help="number of threads (default: all cores)")


def _add_common_model_arguments(parser: argparse.ArgumentParser, formula_usage: str, formula_help: str) -> Any:
    """Add the input file, the formulas and the options of every model to `parser`, and return the "model" group."""
    parser.usage = f"%(prog)s FILE {formula_usage} [options]\n       %(prog)s FILE --spec JSON [options]"
    parser.add_argument(
        "file", metavar="FILE", help="table with one row per visit: CSV, TSV, Excel, Parquet, SAS, Stata or SPSS"
    )
    parser.add_argument("formulas", metavar="FORMULA", nargs="*", help=formula_help)
    model_group = parser.add_argument_group("model")
    model_group.add_argument(
        "--spec", metavar="JSON", help="a file that specifies the model, or - to read it from standard input"
    )
    model_group.add_argument(
        "--subject", metavar="COLUMN", help="column of subject ids, unless a random effect names it"
    )
    model_group.add_argument("--time", metavar="COLUMN", help="column of visit times or dates")
    return model_group


def _add_fitting_arguments(parser: argparse.ArgumentParser, methods: tuple[str, ...], has_bootstrap: bool) -> Any:
    """Add the fitting, reading and output options to `parser`, and return the "fitting" group."""
    group = parser.add_argument_group("fitting")
    group.add_argument(
        "--method", choices=methods, default=methods[0], help=f"estimation method (default {methods[0]})"
    )
    if "bayes" in methods:
        group.add_argument("--chains", type=int, metavar="N", help="number of Markov chains (default 4)")
        group.add_argument("--draws", type=int, metavar="N", help="draws per chain (default: sample until convergence)")
        group.add_argument("--warmup", type=int, metavar="N", help="warmup iterations per chain")
    if has_bootstrap:
        group.add_argument("--bootstrap", type=int, metavar="N", help="add bootstrap intervals from N replicates")
        group.add_argument("--resample", choices=("subject", "parametric"), help="bootstrap method (default subject)")
    group.add_argument("--level", type=float, default=0.95, help="confidence level of the intervals (default 0.95)")
    group.add_argument("--seed", type=int, help="random seed (default: a new seed, reported in the output)")
    group.add_argument("--threads", type=int, metavar="N", help="number of threads (default: all cores)")
    group.add_argument(
        "--progress", action=BooleanOptionalAction, help="show a progress bar on stderr (default: if it is a terminal)"
    )
    _add_reading_arguments(parser)
    output_group = parser.add_argument_group("output", "By default it prints the summary.")
    output_group.add_argument("--json", action="store_true", help="print one JSON object")
    output_group.add_argument("--table", metavar="CSV", help="write the parameter table to this file")
    output_group.add_argument(
        "--report", metavar="HTML", help="write an HTML page with the tables and diagnostic plots"
    )
    output_group.add_argument("--save", metavar="FILE", help="write the fit, with its data, for longcop predict")
    return group


def _add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading FILE", "These options are needed only if an error message requests them."
    )
    group.add_argument(
        "--type", action="append", metavar="COLUMN=TYPE", help="column type: number, text, date or id; repeatable"
    )
    group.add_argument(
        "--missing",
        action="append",
        metavar="[COLUMN=]CODE",
        help="missing-value code, such as -99 or arm=NA; repeatable",
    )
    group.add_argument("--sheet", metavar="NAME", help="name of the workbook sheet to read")
    group.add_argument("--header", type=int, metavar="ROW", help="one-based number of the header row")
    group.add_argument("--footer", type=int, metavar="N", help="number of summary rows to drop from the end, or 0")
    group.add_argument("--separator", metavar="CHARACTER", help="field separator, or the word tab")
    group.add_argument("--decimal", metavar="MARK", help="decimal mark: a point or a comma")
    group.add_argument("--dayfirst", action=BooleanOptionalAction, help="whether 01/02/2024 is in February")
    group.add_argument("--yearfirst", action=BooleanOptionalAction, help="whether 24-01-15 is in 2024")
    group.add_argument(
        "--encoding",
        metavar="NAME",
        help="text encoding, such as cp1252 or utf-16 (default: utf-8, or as the file declares)",
    )
