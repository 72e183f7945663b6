"""Example data: one real data set and three generators of simulated data."""

from importlib.resources import files

import pandas as pd

from longcop.datasets.growth import simulate_child_growth
from longcop.datasets.marker import simulate_marker
from longcop.datasets.skewed import simulate_skewed

__all__ = ["pbcseq", "simulate_child_growth", "simulate_marker", "simulate_skewed"]


def pbcseq() -> pd.DataFrame:
    """Load the Mayo Clinic trial in primary biliary cirrhosis: 1,945 visits by 312 patients.

    The data are from Murtaugh et al. (1994) and Therneau and Grambsch (2000), as distributed in R's `survival`
    package. The file `pbcseq.NOTICE` in this package gives their licence.

    Returns
    -------
    pandas.DataFrame
        One row per visit, with the patient in `id` and the time since entry in `day` and `years`. `docs/data.md`
        describes the other columns.

    Examples
    --------
    >>> from longcop.datasets import pbcseq
    >>> data = pbcseq()
    >>> len(data), data["id"].nunique()
    (1945, 312)
    """
    with (files(__name__) / "pbcseq.csv").open("rb") as file:
        return pd.read_csv(file)
