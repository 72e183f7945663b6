"""Fast mixed models and copulas for longitudinal data."""

# Names load on first use, because pandas and formulaic take most of a second to import.
lazy from longcop import arrays, copulas, datasets, plot, priors, serial, special
lazy from longcop._base.exceptions import (
    AliasedTermError,
    AnalysisWarning,
    ConvergenceWarning,
    DataError,
    LabelWarning,
    LongcopError,
    ModelError,
    NoMaximumError,
    SubjectIdWarning,
)
lazy from longcop._base.result import Result
lazy from longcop._base.summary import Summary
lazy from longcop._base.version import get_version as _get_version
lazy from longcop._inference.bootstrap import BootstrapResult
lazy from longcop._inference.compare import compare
lazy from longcop._inference.estimates import TestResult
lazy from longcop._io.html_report import report
lazy from longcop._io.load import load
lazy from longcop._io.tables.read import read
lazy from longcop._modeling.interfaces import ModelBase
lazy from longcop._modeling.margin import Margin, MarginModel
lazy from longcop._modeling.model import Model, OutcomeModel
lazy from longcop._modeling.posterior import Posterior
lazy from longcop._modeling.prepared import Prepared
lazy from longcop._modeling.results import FitResult, OutcomeFit, OutcomeResult
lazy from longcop._modeling.schedule import Schedule, drop_out
lazy from longcop._modeling.simulation import Simulation
lazy from longcop._models.joint.diagnostics import GoodnessOfFit
lazy from longcop._models.joint.model import CopulaModel
lazy from longcop._models.joint.result import CopulaResult
lazy from longcop._models.joint.spec import CopulaModelSpec
lazy from longcop._models.median.model import MedianModel
lazy from longcop._models.median.posterior import MedianPosterior
lazy from longcop._models.median.result import MedianResult
lazy from longcop._models.median.spec import MedianModelSpec
lazy from longcop._models.median.trend import Spline
lazy from longcop._models.mixed.model import MixedModel
lazy from longcop._models.mixed.posterior import MixedPosterior
lazy from longcop._models.mixed.result import MixedResult
lazy from longcop._models.mixed.robust import RobustResult
lazy from longcop._models.mixed.spec import MixedModelSpec
lazy from longcop._models.visit.model import VisitModel
lazy from longcop._models.visit.result import VisitResult
lazy from longcop._models.visit.spec import VisitModelSpec
lazy from longcop._studies.result import StudyResult
lazy from longcop._studies.run import study

__all__ = [
    "AliasedTermError",
    "AnalysisWarning",
    "BootstrapResult",
    "ConvergenceWarning",
    "CopulaModel",
    "CopulaModelSpec",
    "CopulaResult",
    "DataError",
    "FitResult",
    "GoodnessOfFit",
    "LabelWarning",
    "LongcopError",
    "Margin",
    "MarginModel",
    "MedianModel",
    "MedianModelSpec",
    "MedianPosterior",
    "MedianResult",
    "MixedModel",
    "MixedModelSpec",
    "MixedPosterior",
    "MixedResult",
    "Model",
    "ModelBase",
    "ModelError",
    "NoMaximumError",
    "OutcomeFit",
    "OutcomeModel",
    "OutcomeResult",
    "Posterior",
    "Prepared",
    "Result",
    "RobustResult",
    "Schedule",
    "Simulation",
    "Spline",
    "StudyResult",
    "SubjectIdWarning",
    "Summary",
    "TestResult",
    "VisitModel",
    "VisitModelSpec",
    "VisitResult",
    "arrays",
    "compare",
    "copulas",
    "datasets",
    "drop_out",
    "load",
    "plot",
    "priors",
    "read",
    "report",
    "serial",
    "special",
    "study",
]


def __getattr__(name: str) -> str:
    if name == "__version__":
        return _get_version()
    raise AttributeError(f"module 'longcop' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
