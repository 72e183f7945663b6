"""Subject ids are redacted from a study's messages, checkpoint and saved file."""

import warnings

import numpy as np
import pytest
from support.designs import simulate_panel

import longcop as lc

FRAME = simulate_panel(np.random.default_rng(5), 12)
IDS = {"text": "MRN-" + (FRAME.id + 7340).astype(str), "number": FRAME.id + 7340, "float": FRAME.id + 7340.0}
MODEL = lc.MixedModel("y ~ t + (1 | id)", time="t")


def raise_key_error(frame):
    raise KeyError(frame.id[0])


def warn_with_id(frame):
    warnings.warn(f"Subject {frame.id[0]} looks odd", stacklevel=1)
    return MODEL.fit(frame)


ESTIMATORS = {
    "row": lambda frame: lc.MixedModel("log(y - 9) ~ t + (1 | id)").fit(frame.set_index("id", drop=False)),
    "visit": lambda frame: lc.VisitModel("log(y - 9) ~ 1", subject="id", time="t").fit(frame),
    "lookup": lambda frame: MODEL.fit(frame).subject_covariance("nobody"),
    "level": lambda frame: lc.MixedModel("y ~ C(id) + g + (1 | id)").fit(frame),
    "other library": raise_key_error,
    "warning": warn_with_id,
}


@pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")
@pytest.mark.parametrize("id_type", IDS)
def test_messages_and_files_contain_no_subject_id(id_type, tmp_path):
    frame = FRAME.assign(id=IDS[id_type])
    estimators = {name: lambda data, rng, estimate=estimate: estimate(data) for name, estimate in ESTIMATORS.items()}
    options = {"truth": {"t": 0}, "replicates": 2, "seed": 1, "threads": 1, "checkpoint": tmp_path / "checkpoint"}
    result = lc.study(lambda rng: frame, estimators, **options)
    result.save(tmp_path / "saved")
    messages = result.messages.groupby("estimator").message.first()
    assert len(messages) == len(ESTIMATORS)
    assert "must be finite" in messages["row"]
    assert not messages.str.contains("734").any()
    assert not any(b"MRN-" in path.read_bytes() for path in tmp_path.iterdir())
    with pytest.raises(lc.DataError, match="7340"):
        result.rerun(0, "row")


@pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")
def test_generate_error_message_contains_no_subject_id():
    frame = FRAME.assign(id=IDS["text"])
    result = lc.study(
        lambda rng: raise_key_error(frame), {"fit": MODEL.fit}, truth={"t": 0}, replicates=2, seed=1, threads=1
    )
    assert set(result.messages.message) == {"In generate: KeyError: <redacted>"}
