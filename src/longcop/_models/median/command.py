"""The subcommand `longcop median`."""

from argparse import BooleanOptionalAction, Namespace
from typing import Any

from longcop._base.command import Command, get_specified_options
lazy from longcop._base.exceptions import ModelError


class MedianCommand(Command):
    """The options of `longcop median`, and their translation to a model specification."""

    description = "Fit a median regression to a skewed outcome."
    example = "visits.csv 'bili ~ sex + trt' --subject id --time years --seed 1"
    formula_help = "the response and the linear terms, such as 'y ~ sex + arm'"
    arguments = frozendict(
        {
            "--trend": {"metavar": "KNOTS", "help": "the spline in time: auto (the default), none, or a count"},
            "--errors": {"metavar": "NAME", "help": "dp (the default) or laplace"},
            "--correlation": {"metavar": "NAME", "help": "exponential (the default), cs, ar1 or independent"},
            "--nugget": {
                "action": BooleanOptionalAction,
                "help": "let the correlation start below 1, as it does by default",
            },
            "--scale": {"metavar": "TERMS", "help": "predictors of the errors' scale; by default, all terms"},
            "--by": {"metavar": "COLUMN", "help": "groups of subjects with a separate skew, scale and correlation"},
            "--exact": {"action": BooleanOptionalAction, "help": "use the published step density, which mixes slowly"},
            "--outliers": {"action": BooleanOptionalAction, "help": "let a few subjects have much wider errors"},
            "--resolution": {"type": float, "metavar": "STEP", "help": "the response's rounding step, or 0"},
        }
    )
    methods = ("bayes", "l1")
    help_order = 3

    def update_specification(self, specification: dict[str, Any], options: Namespace) -> None:
        super().update_specification(specification, options)
        if (trend := options.trend) in (None, "auto"):
            return
        if not (trend == "none" or trend.isdecimal()):
            raise ModelError(f"--trend is auto, none or a number of knots, not {trend!r}.")
        specification["trend"] = None if trend == "none" else {"knots": int(trend)}

    def validate_options(self, options: Namespace) -> None:
        error_options = ("errors", "correlation", "nugget", "scale", "by", "exact", "outliers", "resolution")
        if options.method == "l1" and (unused := list(get_specified_options(options, error_options))):
            raise ModelError(
                f"--method l1 assumes nothing of the errors, so their setting {unused[0]!r} is not applicable."
            )

    def fit_model(self, model: Any, data: Any, options: Namespace) -> Any:
        return model.fit(data)


COMMAND = MedianCommand()
