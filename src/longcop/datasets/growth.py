"""Simulated heights and weights of infants."""

import numpy as np
import pandas as pd

from longcop._base.exceptions import ModelError
from longcop._base.seeds import Seed, make_rng
from longcop._base.validation import validate_integer
from longcop._models.joint.model import CopulaModel
from longcop._models.mixed.model import MixedModel
from longcop.copulas import Copula, Gumbel

_MAX_CHILDREN = 10_000_000
_FIXED_TERMS = "female + breastfeeding + month + haemoglobin"

# The estimates in Table 3 of Ferreira et al. (2019).
_HEIGHT_MODEL = MixedModel(f"height ~ {_FIXED_TERMS} + (1 | id)", time="month", serial="ar1")
_WEIGHT_MODEL = MixedModel(f"weight ~ {_FIXED_TERMS} + (1 + month || id)", time="month", serial="cs")
_PARAMETER_NAMES = ["Intercept", *_FIXED_TERMS.split(" + "), "var(Intercept)", "var(residual)", "rho", "var(month)"]
_PARAMETER_VALUES = {
    "height": [55.097, -1.439, 0.114, 2.612, -0.395, 1.401**2, 1.706**2, 0.665],
    "weight": [4495.871, -286.155, 59.229, 697.081, -90.555, 414.382**2, 304.576**2, 0.227, 141.663**2],
}


def simulate_child_growth(n_children: int = 150, copula: Copula | None = None, seed: Seed = None) -> pd.DataFrame:
    """Simulate monthly heights and weights of infants, from birth to at most six months.

    The margins are the fitted models in Table 3 of Ferreira et al. (2019), "Bivariate Copula-based Linear
    Mixed-effects Models: An Application to Longitudinal Child Growth Data", whose data are not public. The covariates
    and the dropout are invented, and no row describes a real child.

    Parameters
    ----------
    n_children : int, default 150
        The number of children, from 4 to 10,000,000.
    copula : longcop.copulas.Copula, optional
        The copula of the two outcomes at each visit, with a scalar `theta`. The default is `Gumbel(2)`, whose
        Kendall's tau is 0.5.
    seed : int or numpy.random.Generator, optional
        The random seed or generator.

    Returns
    -------
    pandas.DataFrame
        One row per visit, with the columns `id`, `month`, `female`, `breastfeeding` (months), `haemoglobin` (g/dl),
        `height` (cm) and `weight` (g).

    Examples
    --------
    >>> from longcop.datasets import simulate_child_growth
    >>> simulate_child_growth(20, seed=1)["id"].nunique()
    20
    """
    copula = Gumbel(2) if copula is None else copula
    if not isinstance(copula, Copula) or not isinstance(copula.theta, float):
        raise ModelError(f"copula must be one of longcop.copulas with a single theta, not {copula!r}.")
    rng = make_rng(seed)
    visits = _simulate_visits(validate_integer("n_children", n_children, 4, _MAX_CHILDREN), rng)
    # These draws are discarded. They advance the generator so that each seed gives the same data in every release.
    rng.normal(size=2 * len(visits))
    model = CopulaModel(_HEIGHT_MODEL, _WEIGHT_MODEL, copula=copula.name, rotation=copula.rotation, df=copula.df)
    parameters = {
        f"{outcome}: {name}": value
        for outcome, values in _PARAMETER_VALUES.items()
        for name, value in zip(_PARAMETER_NAMES, values, strict=False)
    }
    return model.simulation(visits, parameters | {"theta": copula.theta})(rng)


def _simulate_visits(child_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Simulate the covariates at about 5.4 visits per child, which gives the paper's 800 rows for 150 children."""
    last_month = rng.choice([2, 3, 4, 5, 6], child_count, p=[0.15, 0.15, 0.18, 0.2, 0.32])
    child_index, month = np.nonzero(np.arange(7) <= last_month[:, None])
    haemoglobin = (
        11 + 4.5 * np.exp(-month) + rng.normal(0, 0.7, child_count)[child_index] + rng.normal(0, 1, len(child_index))
    )
    return pd.DataFrame(
        {
            "id": child_index + 1,
            "month": month,
            "female": child_index % 2,
            "breastfeeding": rng.uniform(0, 6, child_count).round(1)[child_index],
            "haemoglobin": haemoglobin.round(1),
        }
    )
