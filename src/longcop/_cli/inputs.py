"""Builds the model and reads the data frame that the command-line arguments specify."""

import json
import sys
import warnings
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from longcop._base.aliases import AnyIndex
from longcop._base.atomic_write import to_path
from longcop._base.command import Command, get_specified_options
from longcop._base.exceptions import LabelWarning, ModelError
from longcop._base.summary import format_label
from longcop._data.frame import Column
from longcop._io.tables.cells import AMBIGUOUS_TOKENS, NULL_TOKENS
from longcop._io.tables.options import ReadOptions
from longcop._io.tables.read import read_file
from longcop._modeling.model import MODEL_CLASSES, Model, decode_model
from longcop.priors import Prior, decode_priors


def build_model(command: Command, options: Namespace) -> tuple[Any, dict[str, Prior]]:
    """Return the model and its priors. Options override the JSON specification."""
    name, specification = options.command, _read_specification(options.spec)
    priors = decode_priors(specification.pop("priors", {}))
    model_class = MODEL_CLASSES.find_class(specification.get("model", name))
    if model_class is None or model_class._command != name:
        raise ModelError(f"The specification's model is {specification['model']!r}, which longcop {name} does not fit.")
    if len(options.formulas) != command.formula_count and (options.formulas or not options.spec):
        expected = {1: "one formula", 2: "two formulas"}.get(command.formula_count, f"{command.formula_count} formulas")
        raise ModelError(
            f"longcop {name} takes {expected} after the file, and got {len(options.formulas)}. Put quotes around "
            "each, or pass --spec."
        )
    # The flags are those of the subcommand's model, even if the specification names another.
    model_fields = fields(cast(Any, MODEL_CLASSES.find_class(name)))
    specification |= get_specified_options(options, (model_field.name for model_field in model_fields))
    command.update_specification(specification, options)
    return decode_model(specification, name), priors


def _read_specification(path: str | None) -> dict[str, Any]:
    """Return the JSON object in the file `path`, which is stdin if "-", or an empty dict if `path` is None."""
    if path is None:
        return {}
    try:
        specification = json.loads(sys.stdin.buffer.read() if path == "-" else to_path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ModelError(f"The specification {path} is not valid JSON: {error}.") from None
    if not isinstance(specification, dict):
        raise ModelError(f"The specification {path} must be one JSON object.")
    return specification


def read_model_data(model: Model, options: Namespace) -> pd.DataFrame:
    outcomes = [name for response in model._responses for name in response.columns]
    return _read_input_file(options, ReadOptions([*model._covariates, *outcomes], {model._subject: "id"}))


def read_new_data(columns: Mapping[str, Column], subject: str, options: Namespace) -> pd.DataFrame:
    """Read the rows to predict, with the types and factor levels of the fitted `columns` instead of inferred ones."""
    label_names = [
        name
        for name, column in columns.items()
        if not column.time_encoder and (name == subject or not column.is_numeric)
    ]
    types = {
        name: "date" if column.time_encoder else "number" for name, column in columns.items() if not column.is_logical
    }
    # Levels with decimals are read as numbers, since the file may use either decimal mark.
    text_names = [name for name in label_names if name == subject or columns[name].labels.levels.dtype.kind != "f"]
    types |= dict.fromkeys(text_names, "text")
    frame = _read_input_file(options, ReadOptions(list(columns), types, allow_absent_columns=True))
    for name in set(label_names) & set(frame):
        codes, values = pd.factorize(frame[name])
        matched_levels = _match_levels(list(map(str, values.tolist())), columns[name].labels.levels)
        level_codes, levels = pd.Series(matched_levels, dtype=object).factorize()
        frame[name] = pd.Categorical.from_codes(np.append(level_codes, -1)[codes], pd.Index(levels))
    return frame


def _match_levels(texts: list[str], levels: AnyIndex) -> list[object]:
    """Map each of `texts` to the matching entry of `levels`, or to itself if there is none.

    A missing-value token such as NA maps to None unless it is one of `levels`.
    """
    levels_by_text = dict.fromkeys(NULL_TOKENS + AMBIGUOUS_TOKENS)
    levels_by_text |= {format_label(level): level for level in levels.tolist()}
    if levels.inferred_type == "boolean":
        return [levels_by_text.get(text, levels_by_text.get(text.capitalize(), text)) for text in texts]
    if levels.inferred_type in ("integer", "floating", "mixed-integer-float", "decimal"):
        numbers = pd.to_numeric(texts, errors="coerce").tolist()
        return [
            levels_by_text.get(
                text, text if np.isnan(number) else levels_by_text.get(format_label(float(number)), text)
            )
            for text, number in zip(texts, numbers, strict=True)
        ]
    levels_by_stripped_text = {text.strip(): level for text, level in levels_by_text.items()} | levels_by_text
    return [levels_by_stripped_text.get(text, text) for text in texts]


def _read_input_file(options: Namespace, defaults: ReadOptions) -> pd.DataFrame:
    """Read `options.file`, with the command's flags overriding `defaults`, and index the rows from 1."""
    overrides = get_specified_options(
        options, ("sheet", "header", "footer", "separator", "decimal", "dayfirst", "yearfirst", "encoding")
    )
    overrides["missing"] = [code.split("=", 1) if "=" in code else (None, code) for code in options.missing or []]
    if overrides.get("separator") in ("tab", r"\t"):
        overrides["separator"] = "\t"
    if not all("=" in pair for pair in options.type or []):
        raise ModelError("--type takes a column and a type, such as site=text.")
    types = {**defaults.types, **dict(pair.rsplit("=", 1) for pair in options.type or [])}
    # Only the model's columns are read, so a near-duplicate label would change the result.
    warnings.simplefilter("error", LabelWarning)
    frame = read_file(options.file, replace(defaults, types=types, **overrides))
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
