"""The Cython module and the CMake package, used from separate builds."""

import importlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

import mpmath
import numpy as np
import pytest

import longcop as lc
from longcop import cython_special as special

ROOT = Path(__file__).parents[2]


def run_command(*command, **options):
    environment = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [shutil.which(command[0], path=environment["PATH"]), *map(str, command[1:])]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.parametrize(
    ("copula", "settings"),
    [
        (lc.copulas.Gaussian(-0.4), {}),
        (lc.copulas.StudentT(0.6, 3.5), {"df": 3.5}),
        (lc.copulas.Clayton(2, rotation=270), {"rotation": 270}),
        (lc.copulas.Frank(-7), {}),
        (lc.copulas.Gumbel(1.7), {}),
    ],
)
def test_cython_copula_functions_match_classes(copula, settings):
    for name in ("logpdf", "logpdf_scores", "cdf", "hfunc", "hinv"):
        actual = getattr(special, f"copula_{name}")(copula.name, 0.2, 0.9, copula.theta, **settings)
        assert actual == getattr(copula, name)(0.2, 0.9)


@pytest.mark.parametrize(("s", "t"), [(0.0, 0.0), (1e-4, 2.0001), (7.0, 4.0), (300.0, 300.0)])
def test_cython_covariances_match_closed_forms(s, t):
    assert special.covariance("ar1", s, t, -0.6) == pytest.approx((-0.6) ** round(abs(s - t)))
    assert special.covariance("exponential", s, t, 2.5) == pytest.approx(np.exp(-abs(s - t) / 2.5))
    h = np.sqrt(3) * abs(s - t) / 2.5
    assert special.covariance("matern32", s, t, 2.5) == pytest.approx((1 + h) * np.exp(-h))
    assert special.covariance("brownian", s, t) == pytest.approx(min(s, t))
    for rate in (1e-6, 0.8, 1e5):
        with mpmath.workdps(60):
            a, first, second = map(mpmath.mpf, (rate, s, t))
            exponential_terms = mpmath.exp(-a * first) + mpmath.exp(-a * second) - mpmath.exp(-a * abs(first - second))
            expected = float((2 * a * min(first, second) + exponential_terms - 1) / (2 * a**3))
        assert special.covariance("iou", s, t, rate) == pytest.approx(expected, rel=1e-11, abs=0)


def test_cython_kernels_and_debye_match_known_values():
    assert special.kernel("gaussian", -1.5) == pytest.approx(np.exp(-1.125))
    assert (special.kernel("spherical", -0.1), special.covariogram("exponential", -2)) == pytest.approx((0, np.exp(-2)))
    assert special.debye(1, 1) == pytest.approx(0.7775046341122482)


@pytest.mark.parametrize(
    ("function", "arguments", "error_type", "pattern"),
    [
        (special.copula_logpdf, ("plackett", 0.5, 0.5, 2), lc.ModelError, "Unknown copula"),
        (special.copula_logpdf, ("t", 0.5, 0.5, 0.5), lc.ModelError, "degrees of freedom"),
        (special.copula_hfunc, ("frank", 1.5, 0.5, 2), lc.DataError, r"u must lie in \[0, 1\]"),
        (special.covariance, ("ar1", 0, 1, 1.5), lc.ModelError, "rho"),
        (special.covariance, ("ar1", 0, 0.5, -0.5), lc.DataError, "whole steps"),
        (special.covariance, ("iou", 1, 2), lc.ModelError, "alpha"),
        (special.covariance, ("brownian", -1, 2), lc.DataError, "origin"),
        (special.covariance, ("exponential", np.nan, 2, 1), lc.DataError, "finite"),
        (special.covariance, ("toeplitz", 1, 2, 0.5), lc.ModelError, "not a function of two times"),
        (special.debye, (0, 1), lc.ModelError, "order"),
    ],
)
def test_invalid_arguments_raise_descriptive_error(function, arguments, error_type, pattern):
    with pytest.raises(error_type, match=pattern):
        function(*arguments)


@pytest.mark.compiles
def test_external_extension_calls_functions_without_gil(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/cython/kernels.pyx", tmp_path)
    monkeypatch.setenv("CFLAGS", "-O0")
    run_command("cythonize", "-i", "kernels.pyx", cwd=tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    kernels = importlib.import_module("kernels")

    u, v = lc.copulas.Gumbel(2).rvs(5000, 1).T.copy()
    thetas, times = np.linspace(1, 3, 9), np.array([0, 0.5, 2, 3.25])
    with ThreadPoolExecutor(4) as pool:
        for totals in pool.map(lambda _: kernels.log_likelihoods(b"gumbel", u, v, thetas), range(8)):
            assert totals == pytest.approx(lc.copulas.Gumbel(thetas[:, None]).logpdf(u, v).sum(axis=1))
    assert kernels.iou_matrix(times, 0.7) == pytest.approx(lc.serial.IOU(alpha=0.7).covariance(times))
    with pytest.raises(lc.ModelError, match="theta must lie"):
        kernels.log_likelihoods(b"gumbel", u, v, thetas - 1)


@pytest.mark.slow
@pytest.mark.compiles
def test_cpp_example_matches_python_joint_fit(tmp_path, pbc):
    library_build_directory, prefix, example_build_directory = (
        tmp_path / name for name in ("library", "prefix", "program")
    )
    eigen = distribution("cmeel-eigen").locate_file("cmeel.prefix/include/eigen3")
    boost = distribution("libboost-headers").locate_file("libboost_headers/include")
    # With no optimisation it compiles in half the time, and Eigen's assertions check the fit too.
    build_options = ["-GNinja", "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON"]
    header_options = [f"-DLONGCOP_EIGEN_DIR={eigen}", f"-DLONGCOP_BOOST_DIR={boost}", "-DLONGCOP_LEVELS=baseline"]
    run_command("cmake", "-S", ROOT, "-B", library_build_directory, *build_options, *header_options)
    run_command("cmake", "--build", library_build_directory, "-j", os.cpu_count())
    run_command("cmake", "--install", library_build_directory, "--prefix", prefix)
    shutil.rmtree(library_build_directory)
    run_command(
        "cmake",
        "-S",
        ROOT / "examples/cpp",
        "-B",
        example_build_directory,
        *build_options,
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run_command("cmake", "--build", example_build_directory)

    lines = pbc[["id", "years", "log_bili", "log_ast"]].to_csv(sep=" ", header=False, index=False)
    actual = list(map(float, run_command(str(example_build_directory / "joint"), input=lines).split()[1::2]))
    margins = (lc.MixedModel(f"{y} ~ years + (1 + years | id)", time="years") for y in ("log_bili", "log_ast"))
    fit = lc.CopulaModel(*margins, copula="frank").fit(pbc)
    assert actual == pytest.approx(
        [*fit.dependence().loc[0, ["tau", "tau_se"]], fit.margins[0].params["years"]], rel=1e-4
    )
