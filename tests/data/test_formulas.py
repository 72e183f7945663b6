"""Design matrices compared with formulaic's, and the allow-list of formula functions."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import longcop as lc


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(1), 300
    return pd.DataFrame(
        {
            "id": np.arange(n) // 5,
            "y": rng.normal(size=n),
            "x": rng.uniform(1, 3, n),
            "odd | name~": rng.uniform(1, 3, n),
            "alk.phos": rng.uniform(1, 3, n),
            "k": rng.integers(1, 4, n),
            "flag": rng.uniform(size=n) < 0.5,
            "a": rng.choice(["u", "v", "w"], n),
            "b": pd.Categorical(rng.choice(["lo", "hi"], n), ["lo", "hi"]),
        }
    )


def fit_least_squares(terms, frame):
    return lc.MixedModel(f"y ~ {terms}", subject="id").fit(frame)


@pytest.mark.parametrize(
    "terms",
    [
        "x + a + flag",
        "0 + a + b",
        "a * b * x - 1",
        "a:b",
        "x:a + b:x",
        "a / x",
        "(a + b + x) ** 2",
        "C(k) * b",
        "C(a, contr.treatment('v')) + C(k, contr.sum) + C(b, levels=['hi', 'lo'])",
        "C(a, Treatment(reference='w')):x + C(k, contr.poly)",
        "C(a, contr.helmert) + C(k, contr.diff) + C(x > 2)",
        "log(x) + np.sqrt(x) + I(x ** 2 / 3 - 1) + {x + 1 / x}",
        "bs(x, df=5):b + center(k)",
        "bs(x, knots=[1.5, 2], degree=2, include_intercept=True)",
        "poly(x, 3) + scale(log(k)) + poly(`odd | name~`, 2, raw=True)",
        "cr(x, df=3, constraints='center')",
        "`odd | name~` * a + log(`odd | name~`) + alk.phos",
        "I(a == 'u') + I((x > 1.5) & (x <= 2.5))",
    ],
)
def test_design_columns_and_names_match_formulaic(frame, terms):
    matrix = formulaic.model_matrix(terms, frame)
    fit = fit_least_squares(terms, frame)
    assert list(fit.params.index) == list(matrix.columns)
    assert_allclose(fit.params, np.linalg.lstsq(matrix.to_numpy(float), frame.y, rcond=None)[0], rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("r_terms", "python_terms"),
    [
        ("I(x^2 + 1)", "I(x ** 2 + 1)"),
        ("I(x^(1/2))", "sqrt(x)"),
        ("as.factor(k)", "C(k)"),
        ("log(alk.phos)", "log(`alk.phos`)"),
    ],
)
def test_r_syntax_matches_python_equivalent(frame, r_terms, python_terms):
    assert_allclose(fit_least_squares(r_terms, frame).params, fit_least_squares(python_terms, frame).params)


@pytest.mark.parametrize(
    ("formula", "fixed_names", "variance_names"),
    [
        ("y ~ (1 | id)", ["Intercept"], ["var(Intercept)"]),
        ("y~(x|id)+x-1", ["x"], ["var(Intercept)", "var(x)", "cov(Intercept, x)"]),
        ("y ~ x + (log(x) || `id`)", ["Intercept", "x"], ["var(Intercept)", "var(log(x))"]),
        (
            "y ~ (x + k)\n + (1 | id) + (0 + x + k | id)",
            ["Intercept", "x", "k"],
            ["var(Intercept)", "var(x)", "var(k)", "cov(x, k)"],
        ),
        ("y ~ 0 + (0 + b | id)", [], ["var(b[lo])", "var(b[hi])", "cov(b[lo], b[hi])"]),
    ],
)
def test_random_terms_produce_expected_parameter_names(frame, formula, fixed_names, variance_names):
    fit = lc.MixedModel(formula).fit(frame)
    assert (list(fit.params.index), list(fit.variance.index)) == (fixed_names, [*variance_names, "var(residual)"])


@pytest.mark.parametrize(
    "term",
    [
        "I(x + open(TARGET, 'w').write('a'))",
        "{open(TARGET, 'w')}",
        "np.save(TARGET, x)",
        "x.tofile(TARGET)",
        "__import__('os').mkdir(TARGET)",
        "bs(x, df=open(TARGET, 'w'))",
        "C(a, contr.treatment(open(TARGET, 'w')))",
        "I([open(TARGET, 'w') for _ in x])",
        "I((lambda: open(TARGET, 'w'))())",
        "log(x, out=x)",
        "I(x[0])",
    ],
)
def test_disallowed_expression_is_not_executed(frame, term, tmp_path):
    term = term.replace("TARGET", repr(str(tmp_path / "made")))
    for formula in (f"y ~ {term} + (1 | id)", f"{term} ~ (1 | id)", f"y ~ ({term} | id)"):
        with pytest.raises(lc.ModelError):
            lc.MixedModel(formula).fit(frame)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "pattern"),
    [
        ("x + (1 | id)", "response ~"),
        ("y ~ x + (1 | id", "brackets"),
        ("y ~ x + 1 | id", "parentheses"),
        ("y ~ x * (1 | id)", "on its own"),
        ("y ~ x - (1 | id)", "on its own"),
        ("y ~ (1 | site/id)", "one grouping"),
        ("y ~ (1 | id) + (1 | site)", "one grouping"),
        ("y ~ (0 | id)", "no random effect"),
        ("y ~ x y + (1 | id)", "cannot be read"),
        ("y ~ . + (1 | id)", "Name each"),
        ("y ~ I(1 < x < 2) + (1 | id)", "Join them with &"),
        ("y ~ x + x^2 + (1 | id)", r"write I\(x\^2\)"),
        ("y ~ log(x) ** 2 + (1 | id)", r"write I\(log"),
        ("y ~ (x - k)^2 + (1 | id)", r"write I\("),
        ("y ~ (x + x^2 | id)", r"write I\("),
        ("y ~ x / 2 + (1 | id)", r"inside I\("),
        ("y ~ 1:x + (1 | id)", "has no column"),
        ("y ~ x > 1 + (1 | id)", "on its own|not a term"),
        ("y ~ x:offset(k) + (1 | id)", "term of its own"),
        ("y ~ x - offset(k) + (1 | id)", "term of its own"),
        ("y ~ (offset(k) | id)", "cannot contain an offset"),
        ("y ~ relevel(a) + (1 | id)", "reference level"),
        ("y ~ bs(x, knots=1:1e9) + (1 | id)", "at most 1,000 steps"),
        ("y ~ C(k, levels=[1, 1, 2]) + (1 | id)", "distinct"),
        ("y ~ x", "subject"),
        ("y ~ lag(x) + (1 | id)", "allowed functions"),
        ("y ~ bs(x, df=1000000) + (1 | id)", "df must be"),
        ("y ~ bs(x, dof=4) + (1 | id)", "takes df"),
        ("y ~ (" + "+".join(f"v{i}" for i in range(40)) + ") ** 40 + (1 | id)", "limit"),
        ("y ~ " + "*".join(f"v{i}" for i in range(40)) + " + (1 | id)", "limit"),
        ("y ~ I(" + "-" * 500 + "x) + (1 | id)", "cannot"),
        ("y ~ " + "x + " * 5000 + "(1 | id)", "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_formula_raises_model_error(formula, pattern):
    with pytest.raises(lc.ModelError, match=pattern):
        lc.MixedModel(formula)
