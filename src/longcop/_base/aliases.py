"""Type aliases for arrays and pandas objects."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]

# pandas' classes are generic only in its stubs, so a subscript would break `typing.get_type_hints`.
if TYPE_CHECKING:
    type FloatSeries = pd.Series[float]
    type AnySeries = pd.Series[Any]
    type NameIndex = pd.Index[str]
    type AnyIndex = pd.Index[Any]
else:
    type FloatSeries = pd.Series
    type AnySeries = pd.Series
    type NameIndex = pd.Index
    type AnyIndex = pd.Index
