"""The copulas in arbitrary precision, from their textbook formulas."""

import mpmath as mp


def normal_ppf(u):
    return (
        mp.findroot(lambda z: mp.log(mp.ncdf(z)) - mp.log(u), -mp.sqrt(-2 * mp.log(2 * u)) - 0.1)
        if u <= 0.5
        else -normal_ppf(1 - u)
    )


def t_cdf(x, df):
    tail = mp.betainc(df / 2, 0.5, 0, df / (df + x * x), regularized=True) / 2
    return tail if x < 0 else 1 - tail


def normal_score_to_t_quantile(z, df):
    if z == 0:
        return mp.mpf(0)
    target = mp.log(mp.ncdf(-abs(z)))
    bracket = (mp.log(abs(z)) - 1, mp.log(abs(z)) + 2 + (z * z + 2) / df)
    root = mp.findroot(
        lambda s: mp.log(t_cdf(-mp.exp(s), df)) / target - 1,
        bracket,
        solver="anderson",
        tol=1e-40,
        maxsteps=200,
    )
    return mp.sign(z) * mp.exp(root)


def gaussian_logpdf(x, y, rho):
    return -mp.log(1 - rho**2) / 2 - (rho**2 * (x * x + y * y) - 2 * rho * x * y) / (2 * (1 - rho**2))


def t_logpdf(x, y, rho, df):
    joint = -mp.log(2 * mp.pi * mp.sqrt(1 - rho**2)) - (df + 2) / 2 * mp.log1p(
        (x * x - 2 * rho * x * y + y * y) / (df * (1 - rho**2))
    )
    constant = mp.loggamma((df + 1) / 2) - mp.loggamma(df / 2) - mp.log(df * mp.pi) / 2
    return joint - 2 * constant + (df + 1) / 2 * (mp.log1p(x * x / df) + mp.log1p(y * y / df))


def evaluate_archimedean(family, u, v, theta):
    """Return the CDF, its derivative with respect to `u`, and the density."""
    if family == "clayton":
        total = u**-theta + v**-theta - 1
        cdf = total ** (-1 / theta)
        return cdf, cdf / total * u ** (-theta - 1), (1 + theta) * cdf / total**2 * (u * v) ** (-theta - 1)
    if family == "frank":
        a, b, normalizer = mp.expm1(-theta * u), mp.expm1(-theta * v), mp.expm1(-theta)
        divisor = normalizer + a * b
        return (
            -mp.log1p(a * b / normalizer) / theta,
            (a + 1) * b / divisor,
            -theta * normalizer * (a + 1) * (b + 1) / divisor**2,
        )
    if family == "joe":
        a, b = (1 - u) ** theta, (1 - v) ** theta
        total = a + b - a * b
        root = total ** (1 / theta)
        return (
            1 - root,
            root / total * a / (1 - u) * (1 - b),
            root / total**2 * a * b / (1 - u) / (1 - v) * (theta - 1 + total),
        )
    a, b = -mp.log(u), -mp.log(v)
    norm = (a**theta + b**theta) ** (1 / theta)
    cdf = mp.exp(-norm)
    h = cdf / u * (a / norm) ** (theta - 1)
    return cdf, h, h / v * (b / norm) ** (theta - 1) * (1 + (theta - 1) / norm)
