"""Results are identical for every executor, even if a worker is killed."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster
from support.joint_reference import MIXED_MARGINS, simulate_joint_data
from support.studies import make_delayed_generator, run_study

import longcop as lc
from longcop._base.threads import resolve_thread_count

pytestmark = pytest.mark.filterwarnings("ignore::longcop.ConvergenceWarning")


@pytest.fixture(scope="module", autouse=True)
def worker_python_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as dask_client:
        yield dask_client


def assert_matches_serial_study(result):
    expected = run_study()
    assert result.replicates.equals(expected.replicates)
    assert result.messages.equals(expected.messages)


def test_thread_executor_matches_serial_study():
    with ThreadPoolExecutor(3) as pool:
        assert_matches_serial_study(run_study(executor=pool))


def test_long_study_uses_single_threaded_worker_processes():
    def get_worker_info(sample, rng):
        return {"pid": os.getpid(), "threads": resolve_thread_count(None)}

    worker_info = run_study(
        make_delayed_generator(0.02), {"worker_info": get_worker_info}, truth={"pid": 0, "threads": 1}, threads=2
    ).replicates.estimate["worker_info"]
    assert len(set(worker_info["pid"]) - {os.getpid()}) == 2
    assert set(worker_info["threads"]) == {1}


def test_killed_dask_worker_does_not_change_results(client):
    worker_pid = next(iter(client.run(os.getpid).values()))
    kill_timer = threading.Timer(1.5, psutil.Process(worker_pid).kill)
    kill_timer.start()
    assert_matches_serial_study(run_study(make_delayed_generator(0.02), executor=client))
    assert not kill_timer.is_alive()
    assert worker_pid not in client.run(os.getpid).values()


@pytest.mark.parametrize("method", ["subject", "parametric"])
def test_bootstrap_with_executor_matches_local_bootstrap(client, method):
    joint_fit = lc.CopulaModel(*MIXED_MARGINS, dependence="g").fit(simulate_joint_data(1))
    for fit in (joint_fit, joint_fit.margins[0]):
        assert fit.bootstrap(50, method, seed=1, executor=client).replicates.equals(
            fit.bootstrap(50, method, seed=1).replicates
        )


LAZY_IMPORT_SCRIPT = """
import pickle
from dataclasses import dataclass
from typing import TYPE_CHECKING
lazy import xml.sax.saxutils
lazy from statistics import fmean
lazy import a_package_that_is_never_used

import pandas as pd
from loky import get_reusable_executor

import longcop as lc
from longcop._base.threads import resolve_thread_count

if TYPE_CHECKING:
    from numpy.typing import NDArray

@dataclass
class Sample:
    values: NDArray

def draw_sample(rng) -> Sample:
    return Sample(rng.normal(size=len(xml.sax.saxutils.escape("<"))))

def estimate_mean(sample: Sample, rng) -> pd.Series[float]:
    return {"mean": fmean(sample.values)}

options = {"truth": {"mean": 0}, "replicates": 8, "seed": 1}
remote_result = lc.study(draw_sample, {"mean": estimate_mean}, executor=get_reusable_executor(1), **options)
local_result = pickle.loads(pickle.dumps(lc.study(draw_sample, {"mean": estimate_mean}, threads=1, **options)))
print(remote_result.n_failed, remote_result.table().equals(local_result.table()))
"""


def test_script_with_lazy_imports_and_unresolved_annotations_runs():
    process = subprocess.run([sys.executable, "-c", LAZY_IMPORT_SCRIPT], capture_output=True, text=True)
    assert process.stdout == "0 True\n", process.stderr
