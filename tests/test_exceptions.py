"""Errors and warnings keep their options and private values as fields."""

import pickle
from argparse import Namespace

import pytest

import longcop as lc
from longcop._base.exceptions import RowError
from longcop._base.messages import Option, Private
from longcop._cli.messages import format_error

FLAGS = Namespace(decimal=None, nugget=None, serial=None, trend=None, footer=None, type=None, missing=None)


@pytest.mark.parametrize(
    ("option", "python_text", "command_text"),
    [
        (Option("decimal"), "decimal=", "--decimal"),
        (Option("nugget", True), "nugget=True", "--nugget"),
        (Option("nugget", False), "nugget=False", "--no-nugget"),
        (Option("serial", "ar1"), "serial='ar1'", "--serial 'ar1'"),
        (Option("trend", None), "trend=None", "--trend none"),
        (Option("footer", 2), "footer=2", "--footer 2"),
        (Option("types", {"arm": "text"}), "types={'arm': 'text'}", "--type 'arm=text'"),
        (Option("missing", {"arm": ["NA"]}), "missing={'arm': ['NA']}", "--missing 'arm=NA'"),
        (Option("formula"), "formula=", "formula="),
    ],
)
def test_option_is_spelt_for_each_front_end(option, python_text, command_text):
    error = lc.DataError(t"Pass {option}.")
    assert (str(error), format_error(error, FLAGS)) == (f"Pass {python_text}.", f"Pass {command_text}.")


def test_data_that_looks_like_option_is_not_rewritten():
    label = "set nugget=True"
    assert format_error(lc.DataError(t"It holds {label}."), FLAGS) == "It holds set nugget=True."


@pytest.mark.parametrize("error_type", [lc.DataError, lc.ModelError, lc.LabelWarning, lc.ConvergenceWarning])
def test_add_context_and_pickling_preserve_message_parts(error_type):
    error = error_type(t"Subject{Private(' A17')} needs {Option('nugget', True)}, {1 / 3:.2f}.").add_context("At t=1")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy)) == (error_type, "At t=1: Subject A17 needs nugget=True, 0.33.")
    assert copy.redacted_message == "At t=1: Subject needs nugget=True, 0.33."
    assert format_error(copy, FLAGS) == "At t=1: Subject A17 needs --nugget, 0.33."


def test_pickling_preserves_fields():
    assert pickle.loads(pickle.dumps(lc.AliasedTermError("Aliased.", "x"))).term == "x"
    assert pickle.loads(pickle.dumps(RowError("Invalid.", 3))).row == 3


def test_plain_text_can_declare_its_options():
    error = lc.DataError("serial='ar1' fails. Change serial=.", [("serial",), ("serial", "ar1")])
    assert format_error(error, FLAGS) == "--serial 'ar1' fails. Change --serial."
