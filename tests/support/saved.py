"""One result of each kind on simulated data. Run as a script, this stores them as the current format's fixtures."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import longcop as lc
from longcop._base.archive import VERSION

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "frontends" / "saved"


def simulate_visits():
    rng = np.random.default_rng(8)
    subject, t = np.repeat(np.arange(24), 4), np.tile([0.0, 1, 2, 4], 24)
    random_intercept, shared_noise = rng.normal(size=24)[subject], rng.normal(size=96)
    frame = pd.DataFrame(
        {
            "id": [f"{index:02}" for index in subject],
            "t": t,
            "day": pd.Timestamp("2020-03-01") + pd.to_timedelta(7 * t, "D"),
            "arm": pd.Categorical(np.where(subject % 2, "drug", "placebo"), ["placebo", "drug"]),
            "age": rng.uniform(30, 70, 24)[subject],
            "a": 2 + random_intercept + t / 2 + shared_noise + rng.normal(size=96) / 2,
            "b": np.exp(random_intercept / 4 + shared_noise / 2 + rng.normal(size=96) / 3),
        }
    )
    frame.loc[[5, 40], "a"] = frame.loc[17, "b"] = np.nan
    return frame


def make_new_rows():
    return simulate_visits().loc[[1, 2, 47]].assign(id=["00", "unseen", "11"])


def compute_results():
    frame = simulate_visits()
    mixed_model = lc.MixedModel("a ~ bs(age, df=3) + arm + t + (1 + t | id)", time="day", serial="exponential")
    visit_model = lc.VisitModel("log(b) ~ arm", subject="id", time="t")
    intercept_model = lc.MixedModel("a ~ arm + poly(t, 2) + (1 | id)", time="t", variance_by="arm")
    median_model = lc.MedianModel(
        "b ~ center(age)", subject="id", time="t", by="arm", correlation={"drug": "cs", "placebo": "exponential"}
    )
    iou_model = lc.MixedModel("a ~ t + (1 | id)", time="t", serial=lc.serial.IOU(origin=-1))
    fit, sampler_options = mixed_model.fit(frame), {"chains": 2, "draws": 40, "warmup": 60, "seed": 1}
    with warnings.catch_warnings(action="ignore"):
        return {
            "mixed": fit,
            "robust": fit.robust(),
            "visit": visit_model.fit(frame),
            "joint": lc.CopulaModel(intercept_model, visit_model, copula="auto", dependence="t").fit(frame),
            "median": median_model.fit(frame),
            "mixed-posterior": iou_model.sample(frame, priors={"t": lc.priors.Normal(0, 2)}, **sampler_options),
            "median-posterior": median_model.sample(
                frame, priors={"errors": lc.priors.DirichletProcess(size=4)}, **sampler_options
            ),
            "bootstrap": fit.bootstrap(20, seed=1),
            "study": lc.study(
                lambda rng, n: rng.normal(size=n),
                {"mean": lambda y, rng: {"mu": y.mean() if y[0] < 1 else np.nan, "line": y[:2]}},
                truth={"mu": 0, "line": pd.Series([0, 0], [0.5, 1])},
                scenarios={"n": [5, 9]},
                replicates=12,
                seed=1,
                threads=1,
            ),
        }


def get_output_tables(result):
    """Return the parameter table of `result` and, if it has `predict`, its predictions."""
    return {"table": result.table()} | (
        {"predict": result.predict(make_new_rows())} if hasattr(result, "predict") else {}
    )


if __name__ == "__main__":
    (output_directory := FIXTURE_DIRECTORY / f"version_{VERSION}").mkdir(parents=True)
    expected = {}
    for kind, result in compute_results().items():
        result.save(output_directory / f"{kind}.longcop")
        expected[kind] = {name: table.to_numpy(float).tolist() for name, table in get_output_tables(result).items()}
    (output_directory / "expected_tables.json").write_text(json.dumps(expected) + "\n")
