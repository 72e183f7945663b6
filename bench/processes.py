"""REML fits of the latent processes, at irregular times."""

import numpy as np
from harness import Comparison, import_optional, print_comparisons, print_table, run_r_script, time_call

import longcop as lc

KNOTS = np.linspace(-0.1, 1.2, 5)


def time_fit(serial, frame):
    model = lc.MixedModel("y ~ t + arm + (1 | id)", time="t", serial=serial)
    return time_call(lambda: model.fit(frame, threads=1))


def run_comparisons():
    peers = import_optional("numpyro") and import_optional("jax_peers")
    for subject_count in (50, 5000):
        for serial, true_process in (
            ("iou", "iou"),
            ("brownian", "iou"),
            (lc.serial.Convolution(knots=KNOTS), "convolution"),
        ):
            frame, name = (
                lc.datasets.simulate_marker(subject_count, true_process, irregular=True, seed=2),
                getattr(serial, "name", serial),
            )
            longcop_seconds, fit = time_fit(serial, frame)
            peer_seconds, llf = peers.fit_reml(frame, name) if peers else (None, np.nan)
            yield Comparison(
                f"{name}, {subject_count:,} subjects",
                "JAX",
                longcop_seconds,
                peer_seconds,
                2,
                f"llf {fit.llf - llf:+.0e}",
            )
        longcop_seconds, fit = time_fit(lc.serial.Convolution(knots=KNOTS, width=1), frame)
        nlme = run_r_script("nlme", "nlme_convolution.R", frame) or {"seconds": None, "llf": np.nan}
        yield Comparison(
            f"convolution of given width, {subject_count:,} subjects",
            "nlme",
            longcop_seconds,
            nlme["seconds"],
            2,
            f"llf {fit.llf - nlme['llf']:+.0e}",
        )


def measure_scaling():
    for visit_count in (100, 1000, 10_000):
        rng = np.random.default_rng(1)
        t = np.cumsum(rng.exponential(10 / visit_count, (40, visit_count)), axis=1)
        path = np.cumsum(np.cumsum(rng.normal(size=t.shape), axis=1), axis=1) / visit_count**1.5
        frame = lc.datasets.simulate_marker(4 * visit_count, seed=1).assign(
            id=np.repeat(np.arange(40), visit_count), t=t.ravel()
        )
        frame["y"] = (10 * path + rng.normal(size=t.shape)).ravel()
        yield [
            f"{visit_count:,}",
            *(f"{time_fit(serial, frame)[0] / len(frame) * 1e6:.1f}" for serial in ("iou", "brownian", "convolution")),
        ]


def main():
    print_comparisons(run_comparisons())
    print()
    print_table(["Visits of each of 40 subjects", "IOU, µs a row", "Brownian", "Convolution"], measure_scaling())
