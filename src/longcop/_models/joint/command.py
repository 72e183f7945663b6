"""The subcommand `longcop joint`."""

from argparse import BooleanOptionalAction, Namespace
from typing import Any

from longcop._base.command import SERIAL_NAMES, Command, get_specified_options
lazy from longcop._base.exceptions import ModelError


class JointCommand(Command):
    """The options of `longcop joint`, and their translation to a model specification."""

    description = "Join two outcomes, each with a mixed model, by a copula."
    example = "visits.csv 'bili ~ years + (1 | id)' 'ast ~ years + (1 | id)' --copula auto"
    formula_help = "one for each outcome, as for longcop mixed"
    arguments = frozendict(
        {
            "--serial": {
                "metavar": "NAME",
                "action": "append",
                "help": f"the errors within a subject: {SERIAL_NAMES}; give it twice if the outcomes differ",
            },
            "--nugget": {
                "action": BooleanOptionalAction,
                "help": "add measurement error to both; by default, to the last four",
            },
            "--copula": {"metavar": "NAME", "help": "gaussian (default), t, clayton, frank, gumbel, joe or auto"},
            "--rotation": {"type": int, "metavar": "DEGREES", "help": "0, 90, 180 or 270, for clayton, gumbel and joe"},
            "--df": {"type": float, "help": "fix the t copula's degrees of freedom"},
            "--dependence": {"metavar": "TERMS", "help": "the dependence's predictors, such as 'C(visit)' or 'sex'"},
            "--scores": {"metavar": "KIND", "help": "marginal (the default) or innovation"},
        }
    )
    formula_count = 2
    help_order = 2

    def update_specification(self, specification: dict[str, Any], options: Namespace) -> None:
        if len(structures := options.serial or []) > 2:
            raise ModelError("Give --serial once for both outcomes, or once for each.")
        for index, name in enumerate(("first", "second")):
            if not isinstance(margin := specification.get(name, {}), dict):
                raise ModelError(f"{name} must be a JSON object, not {margin!r:.60}.")
            specification[name] = margin | get_specified_options(options, ("subject", "time", "nugget"))
            if options.formulas:
                specification[name]["formula"] = options.formulas[index]
            if structures:
                specification[name]["serial"] = structures[index % len(structures)]


COMMAND = JointCommand()
