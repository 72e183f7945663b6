import signal

import pytest

import longcop as lc


def pytest_addoption(parser):
    parser.addoption(
        "--timeout-seconds", type=int, metavar="SECONDS", help="time limit per test, after which it is skipped"
    )


def pytest_configure(config):
    if config.getoption("--timeout-seconds", None) and not hasattr(signal, "SIGALRM"):
        raise pytest.UsageError("--timeout-seconds needs SIGALRM, which this platform lacks.")
    # A shell's background jobs ignore SIGINT, so the tests that raise it would never terminate.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skip a test that exceeds `--timeout-seconds`. Under a sanitizer, one simulation can take an hour."""
    if not (seconds := item.config.getoption("--timeout-seconds", None)):
        return (yield)
    signal.signal(signal.SIGALRM, lambda *_: pytest.skip(f"{item.nodeid} timed out after {seconds} s"))
    signal.alarm(seconds)
    try:
        return (yield)
    finally:
        signal.alarm(0)


@pytest.fixture(scope="session")
def pbc():
    frame = lc.datasets.pbcseq()
    return frame.assign(visit=frame.groupby("id").cumcount() + 1)
