"""The subcommand `longcop mixed`."""

from argparse import BooleanOptionalAction

from longcop._base.command import SERIAL_NAMES, Command


class MixedCommand(Command):
    description = "Fit a linear mixed model to one outcome."
    example = "visits.csv 'log(bili) ~ years + sex + (1 | id)' --time years --serial iou"
    formula_help = "as in lme4, such as 'y ~ arm * t + (1 + t | id)'"
    arguments = frozendict(
        {
            "--serial": {"metavar": "NAME", "help": f"the errors within a subject: {SERIAL_NAMES}"},
            "--nugget": {
                "action": BooleanOptionalAction,
                "help": "add measurement error; by default, to the last four",
            },
            "--variance-by": {"metavar": "COLUMN", "help": "give each level its own error variance"},
        }
    )
    methods = ("reml", "ml", "bayes")
    has_robust = True
    help_order = 1


COMMAND = MixedCommand()
