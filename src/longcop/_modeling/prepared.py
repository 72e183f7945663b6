"""A design that is evaluated once and fitted to many responses."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from longcop._base.exceptions import DataError, ModelError
from longcop._base.identity import Identifiable
from longcop._base.validation import to_float_array
from longcop._data.frame import Frame, check_index
from longcop._data.panel import annotate_row_errors
from longcop._data.response import evaluate_response, resolve_response
from longcop._modeling.interfaces import ModelBase, ModelData


@dataclass(frozen=True, repr=False, eq=False)
class Prepared(Identifiable):
    """A model with an evaluated design, as `Model.prepare` returns it.

    Attributes
    ----------
    model : Model
        The model to fit.
    """

    model: ModelBase
    _data: ModelData
    _key_columns: dict[str, Any]
    """The values of the design's subject and time columns, by name."""

    def fit(self, response: Any, *arguments: Any, **options: Any) -> Any:
        """Fit the model to a response at the prepared design.

        Parameters
        ----------
        response : array_like or DataFrame
            A value for each row of the design, in its order and on the scale of the formula's left side. For two
            outcomes, a pair of such arrays. Alternatively, a frame with the design's rows, of which only the response
            is read.
        *arguments, **options
            The remaining arguments of the model's `fit`.

        Returns
        -------
        FitResult
            The same result as the model's `fit` returns.
        """
        return cast(Any, self.model).fit(self._attach_response(response), *arguments, **options)

    def sample(self, response: Any, *arguments: Any, **options: Any) -> Any:
        """Draw from the posterior for a response at the prepared design.

        Parameters
        ----------
        response : array_like or DataFrame
            As for `fit`.
        *arguments, **options
            The remaining arguments of the model's `sample`.

        Returns
        -------
        Posterior
            The same result as the model's `sample` returns.

        Raises
        ------
        ModelError
            If the model has no `sample` method.
        """
        if not self.model._can_sample:
            raise ModelError(f"A {type(self.model).__name__} has no sample method.")
        return cast(Any, self.model).sample(self._attach_response(response), *arguments, **options)

    def _get_identity(self) -> dict[str, Any]:
        return {"model": self.model, "design": self._data._get_identity()}

    def _attach_response(self, response: Any) -> ModelData:
        outcomes = self.model._responses
        if hasattr(response, "columns"):
            frame = Frame(response)
            for name, design_values in self._key_columns.items():
                if name in frame and not pd.Index(design_values).equals(pd.Index(np.asarray(frame[name].values))):
                    raise DataError(
                        f"The frame must have the design's {len(design_values):,} rows in order, but {name!r} differs."
                    )
            with annotate_row_errors(lambda row: f"Row {frame.index[row]}"):
                expressions = [resolve_response(frame, outcome) for outcome in outcomes]
                responses = [
                    evaluate_response(expression, frame.require_complete(expression.columns))
                    for expression in expressions
                ]
                return self._data.with_responses(responses)
        check_index("The response", response, self._data.panels[0].frame_index)
        values = np.atleast_2d(to_float_array("The response", response))
        if len(values) != len(outcomes):
            expected_shape = len(outcomes), len(self._data.panels[0].frame_index)
            raise DataError(f"The response has shape {values.shape}; expected {expected_shape}.")
        return self._data.with_responses(list(values))

    def __repr__(self) -> str:
        return f"<Prepared: {self.model!r}>"
