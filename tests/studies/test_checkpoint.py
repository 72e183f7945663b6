"""A checkpoint resumes an unchanged study, and never returns the results of other code."""

import itertools
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.studies import estimate_noisy_mean, estimate_t_interval, generate_normal, run_study

import longcop as lc
from longcop._studies import replay

pytestmark = pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")
DIRECTORY = Path(__file__).parent
SCRIPT = DIRECTORY / "checkpoint_study.py"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.checkpoint"


def query_scalar(path, query):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as connection:
        return connection.execute(query).fetchone()[0]


def count_stored_replicates(path):
    with suppress(sqlite3.OperationalError):
        return query_scalar(path, "SELECT total(stop - start) FROM chunks")
    return 0


def assert_results_equal(actual, expected):
    pd.testing.assert_frame_equal(actual.replicates, expected.replicates, rtol=1e-10)
    pd.testing.assert_frame_equal(actual.messages, expected.messages)


def make_clipped_mean(max_mean):
    return {"clipped": lambda sample, rng: {"mu": min(sample.mean(), max_mean)}}


def get_token(error):
    return re.search(r"accept_edit='(\w+)'", str(error.value))[1]


def test_killed_script_resumes_without_repeating_finished_replicates(path):
    deadline = time.monotonic() + 60
    with subprocess.Popen([sys.executable, SCRIPT, path, "100000"]) as child:
        while count_stored_replicates(path) < 20 and time.monotonic() < deadline:
            time.sleep(0.02)
        child.kill()
    script, stored_count = runpy.run_path(str(SCRIPT)), int(count_stored_replicates(path))
    result = script["run_study"](path, stored_count + 10)
    assert stored_count >= 20
    assert 10 <= len(script["calls"]) <= 12
    assert_results_equal(result, script["run_study"](None, stored_count + 10))


def test_checkpoint_serves_more_or_fewer_replicates(path):
    run_study(replicates=70, checkpoint=path)
    run_study(replicates=300, checkpoint=path)
    assert_results_equal(run_study(checkpoint=path), run_study())
    assert count_stored_replicates(path) == 300


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"seed": 2}, "its seed"),
        ({"truth": {"mu": 3}}, "its truth"),
        ({"estimators": {"t": estimate_t_interval}}, "its estimators"),
        ({"scenarios": {"n": [10]}}, "its scenarios"),
        ({"generate": lambda rng: generate_normal(rng, 11)}, "generate has changed in its code.*different estimates"),
        ({"generate": lambda rng: generate_normal(rng).clip(max=5)}, "generate has changed"),
        (
            {"estimators": {"t": estimate_t_interval, "noisy": lambda y, rng: estimate_noisy_mean(y, rng)}},
            ": estimator 'noisy' has changed",
        ),
    ],
)
def test_checkpoint_of_another_study_is_rejected_and_unchanged(path, options, pattern):
    run_study(checkpoint=path, replicates=20)
    contents = path.read_bytes()
    with pytest.raises(lc.DataError, match=f"another study.*{pattern}"):
        run_study(checkpoint=path, **options)
    assert path.read_bytes() == contents


def test_edit_affecting_few_replicates_is_rejected_despite_token(path):
    run_study(estimators=make_clipped_mean(np.inf), checkpoint=path)
    with pytest.raises(lc.DataError, match="estimator 'clipped' has changed in 'max_mean'") as error:
        run_study(estimators=make_clipped_mean(2.6), checkpoint=path)
    with pytest.raises(lc.DataError, match="different estimates"):
        run_study(estimators=make_clipped_mean(2.6), checkpoint=path, accept_edit=get_token(error))


def test_token_accepts_only_matching_edit(path):
    expected = run_study(estimators=make_clipped_mean(100), checkpoint=path)
    with pytest.raises(lc.DataError) as error:
        run_study(estimators=make_clipped_mean(50), checkpoint=path)
    for token in (get_token(error), None):
        assert_results_equal(run_study(estimators=make_clipped_mean(50), checkpoint=path, accept_edit=token), expected)
    assert count_stored_replicates(path) == 200
    for max_mean in (40, 100):
        with pytest.raises(lc.DataError, match="has changed"):
            run_study(estimators=make_clipped_mean(max_mean), checkpoint=path, accept_edit=get_token(error))


def test_estimator_that_always_failed_may_be_edited(path):
    run_study(estimators={"t": lambda sample, rng: 1 / 0, "noisy": estimate_noisy_mean}, checkpoint=path)
    for _ in range(2):
        assert_results_equal(run_study(checkpoint=path), run_study())


def test_success_beyond_requested_replicates_prevents_an_edit(path):
    def make_estimators(offset):
        return {"rare": lambda sample, rng: {"mu": offset + 1 / int(sample[0] > 3.5)}}

    assert list(run_study(estimators=make_estimators(0), checkpoint=path).messages.replicate[:2]) == [0, 1]
    with pytest.raises(lc.DataError, match="'offset'"):
        run_study(estimators=make_estimators(1), checkpoint=path, replicates=2)


def test_accepted_edit_retries_every_failure_even_after_an_interruption(path):
    def make_estimators(limit):
        return {"limited": lambda sample, rng: {"mu": sample.mean() / int(sample[0] < limit)}}

    first_run = run_study(estimators=make_estimators(2.5), checkpoint=path)
    # The first failed replicate still fails, so replaying it does not detect the edit.
    estimators = make_estimators(first_run.data(first_run.messages.replicate[0])[0])
    with pytest.raises(lc.DataError) as error:
        run_study(estimators=estimators, checkpoint=path)
    with pytest.raises(lc.ModelError, match="executor"):
        run_study(estimators=estimators, checkpoint=path, accept_edit=get_token(error), executor=0)
    result = run_study(estimators=estimators, checkpoint=path)
    assert 0 < result.n_failed < first_run.n_failed
    assert_results_equal(result, run_study(estimators=estimators))


def test_failures_are_retried_once_an_external_fault_is_fixed(path, tmp_path):
    required_file = tmp_path / "required"
    estimators = {"a": lambda sample, rng: {"mu": len(required_file.read_bytes()) if sample[0] > 3 else 0}}
    assert run_study(estimators=estimators, checkpoint=path).n_failed > 0
    required_file.touch()
    assert run_study(estimators=estimators, checkpoint=path).n_failed == 0


def test_changed_input_file_is_detected_by_replay(path, tmp_path):
    (input_file := tmp_path / "offset").write_text("1")
    estimators = {"a": lambda sample, rng: {"mu": float(input_file.read_text())}}
    run_study(estimators=estimators, checkpoint=path)
    input_file.write_text("2")
    with pytest.raises(lc.DataError, match="estimator 'a' now returns different estimates"):
        run_study(estimators=estimators, checkpoint=path)


def test_counters_logs_caches_and_locks_are_not_edits(path):
    settings, log, cache, lock, counter = (
        {"max_mean": 100, "call_count": 0},
        [],
        {},
        threading.Lock(),
        itertools.count(),
    )

    def estimate_mean(sample, rng):
        with lock:
            settings["call_count"] += 1
            log.append((next(counter), sample))
        weights = cache.setdefault(len(sample), np.ones(len(sample)))
        return {"mu": min(np.average(sample, weights=weights), settings["max_mean"])}

    estimators = {"mean": estimate_mean}
    expected = run_study(estimators=estimators, checkpoint=path)
    assert_results_equal(run_study(estimators=estimators, checkpoint=path), expected)
    run_study(estimators=estimators, replicates=7)
    assert_results_equal(run_study(estimators=estimators, checkpoint=path), expected)
    log.clear()
    assert_results_equal(run_study(estimators=estimators, checkpoint=path), expected)
    assert count_stored_replicates(path) == 200

    settings["max_mean"] = 50
    with pytest.raises(lc.DataError, match=r"settings\['max_mean'\]") as error:
        run_study(estimators=estimators, checkpoint=path)
    assert_results_equal(run_study(estimators=estimators, checkpoint=path, accept_edit=get_token(error)), expected)


def test_value_that_the_estimator_normalises_is_still_compared(path):
    def make_estimators(*bounds):
        bounds = np.array(bounds)
        return {"a": lambda sample, rng: (bounds.sort(), {"mu": sample.mean().clip(*bounds)})[1]}

    run_study(estimators=make_estimators(9, 0), checkpoint=path)
    with pytest.raises(lc.DataError, match="'bounds'"):
        run_study(estimators=make_estimators(2.6, 0), checkpoint=path)


def test_version_1_checkpoint_is_verified_and_migrated(path, recwarn):
    shutil.copyfile(DIRECTORY / "version_1.checkpoint", path)
    for _ in range(2):
        assert_results_equal(run_study(checkpoint=path), run_study())
    assert query_scalar(path, "PRAGMA user_version") == 2
    assert not [warning for warning in recwarn if "version 1" in str(warning.message)]
    with pytest.raises(lc.DataError, match="generate has changed"):
        run_study(lambda rng: generate_normal(rng), checkpoint=path)


def test_version_1_checkpoint_is_rejected_after_edit_to_extreme_estimates(path, monkeypatch):
    monkeypatch.setattr(replay, "AUDIT_SECONDS", 0)
    shutil.copyfile(DIRECTORY / "version_1.checkpoint", path)
    estimators = {
        "t": lambda sample, rng: estimate_t_interval(sample, rng).clip(upper={"estimate": 2.4}, axis=1),
        "noisy": estimate_noisy_mean,
    }
    with pytest.raises(lc.DataError, match="estimator 't' now returns different estimates"):
        run_study(estimators=estimators, checkpoint=path)
    assert path.read_bytes() == (DIRECTORY / "version_1.checkpoint").read_bytes()
    with pytest.warns(UserWarning, match="version 1.* 5 of its") as captured_warnings:
        run_study(checkpoint=path)
    assert captured_warnings[0].filename == run_study.__code__.co_filename


def test_version_2_checkpoint_resumes(path):
    shutil.copyfile(DIRECTORY / "version_2.checkpoint", path)
    script = runpy.run_path(str(SCRIPT))
    result = script["run_study"](path)
    assert len(script["calls"]) <= 2
    assert_results_equal(result, script["run_study"]())


def test_home_directory_is_expanded(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    run_study(checkpoint="~/study.checkpoint", replicates=20)
    assert count_stored_replicates(tmp_path / "study.checkpoint") == 20


def test_missing_directory_raises_data_error(tmp_path):
    with pytest.raises(lc.DataError, match=r"absent.*directory does not exist"):
        run_study(checkpoint=tmp_path / "absent" / "study.checkpoint")


def test_non_checkpoint_file_is_rejected_and_unchanged(path):
    path.write_bytes(contents := b"a,b\n1,2\n" * 100)
    with pytest.raises(lc.DataError, match="cannot be used"):
        run_study(checkpoint=path)
    assert path.read_bytes() == contents
