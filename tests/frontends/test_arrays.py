import subprocess
import sys

import numpy as np
import pytest

import longcop as lc
from longcop.arrays import Outcome, fit_joint, fit_median, fit_mixed, sample_median, sample_mixed, spline_basis

PBC = lc.datasets.pbcseq().sample(frac=1, random_state=1)
X = np.column_stack([np.ones(len(PBC)), PBC.years, PBC.age])
Y, ID, T = PBC.log_bili.to_numpy(), PBC.id.to_numpy(), PBC.years.to_numpy()


def assert_fits_equal(fit, expected):
    assert fit.params == pytest.approx(expected.params.to_numpy(), rel=1e-6)
    assert fit.cov_params == pytest.approx(expected.cov_params().to_numpy(), rel=1e-5)
    assert fit.dof == pytest.approx(expected.dof.to_numpy(), rel=1e-4)
    assert list(fit.variance.values()) == pytest.approx(expected.variance.tolist(), rel=1e-5)
    assert fit[4:] == pytest.approx((expected.llf, expected.n_params, expected.nobs, True, expected.singular))


@pytest.mark.parametrize(
    ("random_terms", "array_options", "options"),
    [
        ("(1 + years | id)", {"z": X[:, :2]}, {}),
        ("(1 + years || id)", {"z": X[:, :2], "blocks": [1, 1]}, {"serial": "exponential", "nugget": True}),
        ("(1 | id)", {"z": X[:, :1]}, {"serial": lc.serial.IOU(origin=-1)}),
        ("1", {"variance_by": PBC.sex}, {"serial": "cs"}),
    ],
)
@pytest.mark.parametrize("method", ["reml", "ml"])
def test_fit_mixed_matches_mixed_model(random_terms, array_options, options, method):
    variance_by = "sex" if "variance_by" in array_options else None
    model = lc.MixedModel(
        f"log(chol) ~ years + age + {random_terms}", subject="id", time="years", variance_by=variance_by, **options
    )
    fit = fit_mixed(Outcome(np.log(PBC.chol), X, **array_options, **options), ID, T, method=method)
    assert_fits_equal(fit, model.fit(PBC, method))


@pytest.mark.parametrize(
    ("options", "by"),
    [({"copula": "t"}, None), ({"copula": "gumbel", "rotation": 180}, "sex"), ({"scores": "innovation"}, "trt")],
)
def test_fit_joint_matches_copula_model(options, by):
    first_response = np.where(PBC.id % 7 == 0, np.nan, Y)
    margins = (lc.MixedModel(f"{y} ~ years + age + (1 | id)", time="years") for y in ("first", "log(chol)"))
    expected = lc.CopulaModel(*margins, dependence=f"C({by})" if by else "1", **options).fit(
        PBC.assign(first=first_response)
    )
    outcomes = (Outcome(y, X, X[:, :1]) for y in (first_response, np.log(PBC.chol)))
    fit, table = fit_joint(*outcomes, ID, T, by=PBC[by] if by else None, **options), expected.dependence()
    assert_fits_equal(fit.first, expected.margins[0])
    assert_fits_equal(fit.second, expected.margins[1])
    assert fit.levels.tolist() == table.index.tolist()
    assert np.array([fit.theta, fit.tau, fit.tau_se]) == pytest.approx(
        table[["theta", "tau", "tau_se"]].T.to_numpy(), rel=1e-4
    )
    assert fit.theta_se == pytest.approx(expected.table().filter(regex="^theta", axis=0).se.to_numpy(), rel=1e-3)
    assert (fit.copula_llf, fit.n_pairs, fit.df) == pytest.approx(
        (expected.copula_llf, expected.n_pairs, expected.copula.df)
    )


def test_boundary_fit_has_nan_standard_error():
    fit = fit_joint(Outcome(Y, X), Outcome(PBC.log_ast, X), ID, copula="clayton", rotation=90)
    assert fit.singular
    assert np.isnan(fit.tau_se).all()


def test_fit_median_matches_median_model():
    expected = lc.MedianModel("chol ~ age", subject="id", time="years", trend=lc.Spline(3, [2, 5])).fit(PBC.dropna())
    complete_rows = PBC.dropna()
    fit = fit_median(
        complete_rows.chol,
        np.column_stack([complete_rows.age, spline_basis(complete_rows.years, lc.Spline(3, [2, 5]))]),
        complete_rows.id,
    )
    assert (fit.objective, fit.params[0]) == pytest.approx((expected.objective, expected.params["age"]), rel=1e-5)
    assert fit.cov_params[0, 0] == pytest.approx(expected.bse["age"] ** 2, rel=1e-3)
    trend = spline_basis(complete_rows.years, lc.Spline(3, [2, 5]), at=[1, 20]) @ fit.params[1:]
    assert trend == pytest.approx(expected.trend([1, 20]).estimate.to_numpy(), rel=1e-4)


@pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")
def test_array_samplers_match_model_draws():
    sampler_options = {"chains": 2, "draws": 20, "warmup": 30, "seed": 3}
    mixed_model = lc.MixedModel("log_bili ~ years + age + (1 | id)", time="years", serial="brownian")
    draws = sample_mixed(
        Outcome(Y, X, X[:, :1], serial="brownian"), ID, T, priors={"x1": lc.priors.Normal(0, 1)}, **sampler_options
    )
    expected = mixed_model.sample(PBC, priors={"years": lc.priors.Normal(0, 1)}, **sampler_options)
    assert draws.values == pytest.approx(np.array(list(expected.draws.values())))
    assert not draws.converged

    median_model = lc.MedianModel("bili ~ years + age", subject="id", time="years", trend=None, scale="age", by="sex")
    draws = sample_median(PBC.bili, X, ID, T, scale=X[:, 2:], by=PBC.sex, **sampler_options)
    expected = median_model.sample(PBC, **sampler_options)
    assert draws.values == pytest.approx(np.array(list(expected.draws.values())))
    assert draws.names[:5] == ["x0", "x1", "x2", "scale[0]", list(expected.draws)[4]]


def make_unaligned_copy(values):
    packed = np.zeros(values.shape, [("pad", "u1"), ("value", "f8")])
    packed["value"] = values
    return packed["value"]


@pytest.mark.parametrize(
    "convert_layout",
    [
        np.asfortranarray,
        make_unaligned_copy,
        lambda values: values[::-1].copy()[::-1],
        lambda values: np.repeat(values, 2, axis=0)[::2],
        lambda values: values.astype(">f8"),
        lambda values: values.tolist(),
    ],
)
def test_fit_is_invariant_to_memory_layout_and_id_type(convert_layout):
    ones = np.broadcast_to(1.0, (len(Y), 1))
    expected = fit_mixed(Outcome(Y, X, ones.copy()), ID, T)
    for ids in (ID * 10**15 - 2**61, ID.astype(np.uint16), ID / 4, [f"{subject_id:03}" for subject_id in ID]):
        assert (
            fit_mixed(Outcome(convert_layout(Y), convert_layout(X), ones), ids, convert_layout(T)).llf == expected.llf
        )


def test_masked_response_is_treated_as_missing():
    assert fit_mixed(Outcome(np.ma.masked_greater(Y, 2), X), ID).nobs == (Y <= 2).sum()


def insert_invalid_value(values, value=np.nan):
    values = values.astype(float)
    values[7] = value
    return values


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: fit_mixed(Outcome(Y[1:], X), ID), "y has 1944 rows, but subject has 1945"),
        (lambda: fit_mixed(Outcome(Y, X.T), ID), "x has 3 rows"),
        (lambda: fit_mixed(Outcome(Y, T), ID), "x must be an array of rows by columns"),
        (lambda: fit_mixed(Outcome(Y, insert_invalid_value(X)), ID), "Row 7: x must be finite"),
        (lambda: fit_mixed(Outcome(insert_invalid_value(Y, np.inf), X), ID), "Row 7: y must be finite"),
        (lambda: fit_mixed(Outcome(Y, X), ID, insert_invalid_value(T)), "Row 7: time must be finite"),
        (lambda: fit_mixed(Outcome(Y, X), insert_invalid_value(ID)), "subject must hold labels"),
        (lambda: fit_mixed(Outcome(Y, X), [None, *ID[1:]]), "subject must hold labels"),
        (lambda: fit_mixed(Outcome(Y * np.nan, X), ID), "No row has a value"),
        (lambda: fit_mixed(Outcome(Y * 1j, X), ID), "not complex"),
        (lambda: fit_mixed(Outcome(Y, X), ID, T.astype("M8[D]")), "dates or durations"),
        (lambda: fit_mixed(Outcome(Y, X[:, [0, 0]]), ID), "'x1' is aliased"),
        (lambda: fit_mixed(Outcome(Y, X, X, [1, 1]), ID), "add up to z's 3 columns"),
        (lambda: fit_mixed(Outcome(Y, X, serial="iou"), ID), "needs the times"),
        (
            lambda: fit_mixed(Outcome(Y, X, serial="iou"), ID, insert_invalid_value(T, -1)),
            "Row 7: The time -1 comes before",
        ),
        (lambda: fit_mixed(Outcome(Y, X, variance_by=[1, 2]), ID), "variance_by has 2 rows"),
        (lambda: fit_mixed((Y, X), ID), "must be a longcop.arrays.Outcome"),
        (lambda: fit_joint(Outcome(Y, X), Outcome(T, X[:, :1]), ID, by=ID), "come from 1 subjects"),
        (lambda: fit_joint(Outcome(Y, X), Outcome(T, X), ID, copula="plackett"), "Unknown copula"),
        (lambda: fit_median(Y, X, ID * 0), "more than 1"),
        (lambda: sample_median(Y, X, ID, T, scale=X), "Column 0 of scale is constant"),
        (lambda: sample_median(Y, X, ID, T, by=T > 1), "Row .*changes within this subject"),
        (lambda: sample_median(Y > 0, X, ID, T), "only 2 distinct values"),
    ],
)
def test_invalid_arrays_raise_descriptive_error(call, pattern):
    with pytest.raises((lc.DataError, lc.ModelError), match=pattern):
        call()


def test_arrays_import_excludes_pandas_formulaic_and_scipy():
    program = "import sys, longcop.arrays; print(sorted({'pandas', 'formulaic', 'scipy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
