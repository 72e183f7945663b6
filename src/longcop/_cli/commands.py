"""Runs the subcommands."""

import secrets
from argparse import Namespace
from dataclasses import replace
from inspect import signature
from typing import Any
from warnings import WarningMessage

import pandas as pd

from longcop._base.atomic_write import resolve_destination, to_path, write_atomically
from longcop._base.command import Command, get_specified_options
from longcop._base.exceptions import DataError, ModelError
from longcop._base.validation import compute_tail_probability
from longcop._cli import output
from longcop._cli.inputs import build_model, read_model_data, read_new_data
from longcop._cli.parser import find_model_commands
from longcop._modeling.model import Model
lazy from longcop._cli.demo import run_demo
lazy from longcop._io.html_report import write_report
lazy from longcop._io.load import load

_SAMPLING_OPTIONS = ("chains", "draws", "warmup")


def run_command(options: Namespace, captured_warnings: list[WarningMessage]) -> tuple[str, bool]:
    """Run the subcommand `options.command`, and return the text to print and whether its fit converged."""
    if options.command == "demo":
        return f"{run_demo(options.replicates, options.seed, options.threads)}\n", True
    _check_output_paths(options)
    if options.command == "predict":
        return _run_predict(options, captured_warnings)
    return _run_fit(options, captured_warnings)


def _check_output_paths(options: Namespace) -> None:
    """Raise before any computation if an output path is invalid, or equals an input path or another output path."""
    input_paths = get_specified_options(options, ("file", "spec", "saved")).values()
    used_paths = {to_path(path).resolve() for path in input_paths}
    for name, path in get_specified_options(options, ("table", "report", "save")).items():
        if (output_path := resolve_destination(path)) in used_paths:
            raise ModelError(f"--{name} would overwrite {path}, which this command also uses. Use a different path.")
        used_paths.add(output_path)


def _run_fit(options: Namespace, captured_warnings: list[WarningMessage]) -> tuple[str, bool]:
    command = find_model_commands()[options.command]
    model, priors = build_model(command, options)
    _check_options(command, options, model, bool(priors))
    frame, confidence_level = read_model_data(model, options), options.level
    extra_results = {}
    needs_seed = options.method == "bayes" or options.bootstrap is not None
    seed = (secrets.randbits(31) if options.seed is None else options.seed) if needs_seed else None
    run_options = {"seed": seed, "threads": options.threads, "progress": options.progress}

    if options.method == "bayes":
        fit = model.sample(frame, priors=priors, **get_specified_options(options, _SAMPLING_OPTIONS), **run_options)
    else:
        fit = command.fit_model(model, frame, options)
    if options.robust:
        extra_results["robust"] = fit.robust()
    if needs_seed and options.method != "bayes":
        extra_results["bootstrap"] = fit.bootstrap(options.bootstrap, options.resample or "subject", **run_options)

    summary = fit.summary(confidence_level)
    facts = {**summary.facts, **({"Seed": str(seed)} if needs_seed else {})}
    extra_summaries = [result.summary(confidence_level) for result in extra_results.values()]
    summary = replace(summary, facts=facts, parts=[*summary.parts, *extra_summaries])
    if options.save:
        fit.save(options.save)
    if options.table:
        extra_tables = [
            result.table(confidence_level).drop(columns="estimate").add_prefix(f"{name}_")
            for name, result in extra_results.items()
        ]
        table = pd.concat([fit.table(confidence_level), *extra_tables], axis=1)
        _write_text(options.table, output.format_csv(table.reset_index(names="name")))
    if options.report:
        warning_messages = [str(warning.message) for warning in captured_warnings]
        write_report(fit, summary, options.report, warning_messages, confidence_level)
    if not options.json:
        return f"{summary}\n", fit.converged
    contents: dict[str, Any] = {
        **fit._to_output(confidence_level),
        "method": options.method,
        "seed": seed,
        "notes": summary.notes,
    }
    contents |= {name: {"table": result.table(confidence_level)} for name, result in extra_results.items()}
    if bootstrap := extra_results.get("bootstrap"):
        contents["bootstrap"] |= {"method": bootstrap.method, "n": options.bootstrap, "n_failed": bootstrap.n_failed}
    return output.format_json(contents, captured_warnings), fit.converged


def _check_options(command: Command, options: Namespace, model: Model, has_priors: bool) -> None:
    compute_tail_probability(options.level)
    is_bayesian = options.method == "bayes"
    if not is_bayesian and (has_priors or get_specified_options(options, _SAMPLING_OPTIONS)):
        raise ModelError("Priors, --chains, --draws and --warmup need --method bayes.")
    command.validate_options(options)
    if is_bayesian and (options.bootstrap is not None or options.robust):
        methods = " or ".join(method for method in command.methods if method != "bayes")
        raise ModelError(f"--{'robust' if options.bootstrap is None else 'bootstrap'} needs --method {methods}.")
    if options.resample and options.bootstrap is None:
        raise ModelError("--resample requires --bootstrap with a number of replicates.")
    if is_bayesian and not model._can_sample:
        raise ModelError(f"A {model._name} model does not support --method bayes.")
    if options.robust and not model._has_robust_inference:
        raise ModelError(f"A {model._name} model does not support --robust.")


def _run_predict(options: Namespace, captured_warnings: list[WarningMessage]) -> tuple[str, bool]:
    fit = load(options.saved)
    if (predictor := fit._get_predictor()) is None:
        raise DataError(f"{options.saved} holds a {type(fit).__name__}, which cannot predict. Use a saved model fit.")
    predict_options = get_specified_options(options, ("population", "interval", "level", "outcome", "quantiles"))
    if options.quantiles:
        predict_options["quantiles"] = list(dict.fromkeys(options.quantiles))
    if unsupported_options := [name for name in predict_options if name not in signature(predictor.predict).parameters]:
        raise ModelError(f"A {type(fit).__name__} takes no --{unsupported_options[0]}.")
    key_columns = [predictor.subject, predictor.time]
    new_data = read_new_data(predictor.columns, predictor.subject, options)

    predictions = predictor.predict(new_data, **predict_options).rename(
        columns=lambda name: name if isinstance(name, str) else f"q{name:.15g}"
    )
    copied_columns = [name for name in dict.fromkeys(key_columns) if name in new_data and name not in predictions]
    table = pd.concat([new_data[copied_columns], predictions], axis=1)
    if options.table:
        _write_text(options.table, output.format_csv(table))
    if options.json:
        contents = {"kind": "prediction", "table": output.to_records(table)}
        return output.format_json(contents, captured_warnings), fit.converged
    return "" if options.table else output.format_csv(table), fit.converged


def _write_text(path: str, text: str) -> None:
    with write_atomically(path) as file:
        file.write(text.encode())
