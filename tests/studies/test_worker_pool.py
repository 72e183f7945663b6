"""Local workers stop with their study, even where psutil and `pgrep` are absent."""

import os
import subprocess
import sys

import psutil
import pytest

SCRIPT = """
import os, signal, sys, threading, time
sys.modules["psutil"] = None
from longcop._parallel import scheduler

exit_mode, parent_pid = sys.argv[1], os.getpid()
scheduler.TARGET_CHUNK_SECONDS = scheduler.MIN_PARALLEL_SECONDS = 0

def run_chunk(chunk):
    if os.getpid() != parent_pid and chunk.start > 2:
        if exit_mode == "crash":
            os._exit(1)
        time.sleep(0 if exit_mode == "success" else 600)
    return os.getpid()

def consume_outputs():
    for chunk, pid in scheduler.run_chunks(run_chunk, [scheduler.Chunk(0, 0, 20)], None, 2):
        if pid != parent_pid:
            print(pid, flush=True)
            if exit_mode == "error":
                raise ValueError
            if exit_mode == "interrupt":
                threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    consume_outputs()
except (ValueError, RuntimeError, KeyboardInterrupt) as error:
    print(type(error).__name__, file=sys.stderr)
"""


@pytest.fixture
def start_script(tmp_path):
    """Return a function that starts the script with an empty PATH. Any process that remains is killed afterwards."""
    children = []

    def start_child(exit_mode):
        command, environment = [sys.executable, "-c", SCRIPT, exit_mode], os.environ | {"PATH": str(tmp_path)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        children.append(subprocess.Popen(command, env=environment, text=True, **pipes))
        return children[-1]

    yield start_child
    for child in children:
        child.kill()
        child.wait()


@pytest.mark.parametrize(
    ("exit_mode", "expected_stderr"),
    [("success", ""), ("error", "ValueError"), ("interrupt", "KeyboardInterrupt"), ("crash", "RuntimeError")],
)
def test_script_exits_without_psutil_and_pgrep(start_script, exit_mode, expected_stderr):
    child = start_script(exit_mode)
    stdout, stderr = child.communicate(timeout=60)
    assert (child.returncode, stderr.strip()) == (0, expected_stderr)
    assert not any(psutil.pid_exists(int(pid)) for pid in stdout.split())


def test_busy_workers_exit_when_their_parent_is_killed(start_script):
    child = start_script("kill")
    assert child.stdout.readline()
    child.kill()
    # The workers inherit the pipes, which therefore close only when all of them have exited.
    child.communicate(timeout=60)
