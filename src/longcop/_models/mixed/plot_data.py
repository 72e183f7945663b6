"""Validates the result that a mixed model's plot is given."""

from longcop._base.exceptions import ModelError
from longcop._base.messages import Option
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.posterior import MixedPosterior
from longcop._models.mixed.result import MixedResult


def get_plot_data(
    fit: MixedResult | MixedPosterior, requires_time: bool = False, result_type: type = MixedResult
) -> MixedModelData:
    """Return the data of `fit`, after checking its type and, if `requires_time`, that its model has a time column."""
    if not isinstance(fit, result_type):
        method = "fit" if result_type is MixedResult else "sample"
        raise ModelError(f"This plot takes the result of MixedModel.{method}, not a {type(fit).__name__}.")
    if requires_time and not fit.model.time:
        raise ModelError(t"This plot needs the times. Give the model its column of times, as {Option('time')}.")
    return fit._data
