from longcop._base.command import Command


class OlsCommand(Command):
    description = "Fit ordinary least squares."
    example = "visits.csv 'y ~ t' --subject id"
    formula_help = "such as 'y ~ t'"
    methods = ("ml",)
    has_bootstrap = False


COMMAND = OlsCommand()
