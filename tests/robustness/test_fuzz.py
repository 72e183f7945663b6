"""Seeded fuzzers: any input gives a valid result, `DataError` or `ModelError`. Slow runs use more seeds."""

import copy
from contextlib import suppress

import numpy as np
import pytest
from support import saved

import longcop as lc
from longcop import arrays
from longcop._base import archive

pytestmark = [
    pytest.mark.fuzz,
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 16))]),
]
EXPECTED_ERRORS = (lc.DataError, lc.ModelError)
FRAME = saved.simulate_visits().dropna()


def choose_option(rng, choices):
    return choices[rng.integers(len(choices))]


FORMULAS = [
    "a ~ t + (1 | id)",
    "log(b) ~ arm * poly(t, 2) + (1 + t || id)",
    "a ~ 0 + C(arm, contr.sum) / `age` + (1 | id) + (0 + t | id)",
    "I(a - 1) ~ bs(age, df=4) + I((t > 1) & (arm == 'drug')) + (t | id)",
    "a ~ (t + age + arm) ** 2 - t:age + cr(t, df=3, constraints='center'):arm",
]
FORMULA_TOKENS = [
    *"()|+-*:/^~,`'\"{}[].=01 \n\\#é",
    "||",
    "**",
    "id",
    "t",
    "arm",
    "day",
    "log(",
    "C(",
    "bs(",
    "%in%",
    "1e999",
]


def mutate_text(rng, text, tokens):
    for _ in range(rng.integers(1, 4)):
        index, start = rng.integers(len(text) + 1, size=2)
        replacement = choose_option(
            rng,
            [text[:0], choose_option(rng, tokens), choose_option(rng, tokens), text[start : start + rng.integers(12)]],
        )
        text = text[:index] + replacement + text[index + choose_option(rng, [0, 0, 1, 1, 5]) :]
    return text


def test_mutated_formula_fits_or_raises_expected_error(seed):
    rng, fit_count = np.random.default_rng(seed), 0
    for _ in range(2000):
        random_formula = "a ~ " + "".join(rng.choice(FORMULA_TOKENS, rng.integers(1, 7)))
        formula = choose_option(rng, [random_formula, mutate_text(rng, choose_option(rng, FORMULAS), FORMULA_TOKENS)])
        with suppress(*EXPECTED_ERRORS):
            fit = lc.MixedModel(formula, subject="id").fit(FRAME)
            assert np.isfinite([fit.llf, *fit.bse]).all(), formula
            assert np.allclose(fit.predict(FRAME)["mean"], fit.fittedvalues), formula
            fit_count += 1
    assert fit_count > 30


def test_mutated_text_file_reads_or_raises_expected_error(seed, tmp_path):
    rng, read_count = np.random.default_rng(seed), 0
    texts = [
        FRAME[:12].to_csv(index=False, **csv_options).encode()
        for csv_options in ({}, {"sep": ";", "decimal": ","}, {"sep": " "})
    ]
    tokens = [bytes([byte]) for byte in b',;\t"\n\r\0.-e9 \xff'] + [
        b"NA",
        b"\xef\xbb\xbf",
        b"Total",
        b"31/12/99",
        b"24-01-15",
        b"36:00:00",
        b'"NA"',
    ]
    for _ in range(150):
        (tmp_path / "data.csv").write_bytes(mutate_text(rng, choose_option(rng, texts), tokens))
        with suppress(*EXPECTED_ERRORS):
            read_count += len(lc.read(tmp_path / "data.csv")) > 0
    assert read_count > 30


INVALID_VALUES = [None, -1, 0, 1, 2**40, 1e300, -0.5, True, "", "t", [], [0], [[0]], {}, {"float": "nan"}, np.zeros(0)]


def corrupt_array(rng, array):
    """Return `array` with a different length, shape, dtype or content."""
    if array.size and array.dtype.kind in "if" and rng.uniform() < 0.5:
        corrupted = array.copy()
        extreme_values = [np.nan, np.inf, 1e300, -1e300, 5e-324, 0, -1] if array.dtype.kind == "f" else [-2, -1, 0, 100]
        corrupted.flat[choose_option(rng, [rng.integers(array.size), slice(None)])] = choose_option(rng, extreme_values)
        return corrupted
    variants = [array[:-1], array[:0], array[:1], array[::-1], array.T, array[None], array.ravel(), array[..., :-1]]
    return choose_option(
        rng, [*variants, np.repeat(array, 2, axis=0), array != array.flat[:1], np.full(array.shape, "a")]
    )


def iterate_entries(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree[:8]):
        yield tree, key
        if isinstance(value, dict | list):
            yield from iterate_entries(value)


@pytest.fixture(scope="module")
def stored_archives():
    return [archive.read_archive(file) for file in sorted(saved.FIXTURE_DIRECTORY.glob("*/*.longcop"))]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_mutated_archive_loads_or_raises_expected_error(seed, stored_archives, tmp_path):
    rng, rejected_count = np.random.default_rng(seed), 0
    for _ in range(400):
        contents = copy.deepcopy(choose_option(rng, stored_archives))
        container, key = choose_option(rng, list(iterate_entries(contents)))
        if isinstance(container[key], np.ndarray) and container[key].size:
            container[key] = corrupt_array(rng, container[key])
        elif rng.uniform() < 0.2:
            del container[key]
        else:
            container[key] = choose_option(rng, INVALID_VALUES)
        archive.write_archive(tmp_path / "fit", contents)
        try:
            result = lc.load(tmp_path / "fit")
            saved.get_output_tables(result), str(result.summary())
        except EXPECTED_ERRORS:
            rejected_count += 1
        except Exception as error:
            error.add_note(f"{key!r} was changed in a {contents.get('kind')} result")
            raise
    assert 150 < rejected_count < 400


def change_memory_layout(rng, array):
    """Return the values of `array` in a different memory layout or container."""
    unaligned = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    fields = np.zeros(array.shape, [("pad", "i1"), ("value", array.dtype)])
    fields["value"] = array
    variants = [np.asfortranarray(array), array[::-1].copy()[::-1], np.repeat(array, 3, axis=0)[::3], array.tolist()]
    return choose_option(rng, [*variants, array.astype(array.dtype.newbyteorder()), unaligned, fields["value"]])


def make_outcome(inputs, y="y"):
    return arrays.Outcome(inputs[y], inputs["x"], inputs["z"], serial="exponential", variance_by=inputs["by"])


SAMPLER_OPTIONS = {"chains": 1, "draws": 10, "warmup": 20, "seed": 1}
CALLS = [
    lambda inputs: arrays.fit_mixed(make_outcome(inputs), inputs["id"], inputs["t"]).params,
    lambda inputs: (
        arrays.fit_joint(
            make_outcome(inputs), make_outcome(inputs, "other"), inputs["id"], inputs["t"], by=inputs["by"]
        ).theta
    ),
    lambda inputs: arrays.fit_median(inputs["y"], inputs["x"], inputs["id"]).params,
    lambda inputs: arrays.sample_mixed(make_outcome(inputs), inputs["id"], inputs["t"], **SAMPLER_OPTIONS).values,
    lambda inputs: (
        arrays.sample_median(
            inputs["y"], inputs["x"], inputs["id"], inputs["t"], by=inputs["by"], **SAMPLER_OPTIONS
        ).values
    ),
]


@pytest.mark.parametrize("call", CALLS, ids=["mixed", "joint", "median", "sample_mixed", "sample_median"])
def test_mutated_arrays_fit_or_raise_expected_error(seed, call):
    rng, subject, x = np.random.default_rng(seed), FRAME.id.to_numpy(int), FRAME[["t", "age"]].assign(one=1).to_numpy()
    valid_inputs = {
        "y": FRAME.a,
        "other": FRAME.b,
        "x": x,
        "z": x[:, 2:],
        "id": subject,
        "t": FRAME.t,
        "by": subject % 2,
    }
    valid_inputs = {name: np.array(values) for name, values in valid_inputs.items()}
    expected = call(valid_inputs)
    for _ in range(4):
        assert np.array_equal(
            call({name: change_memory_layout(rng, array) for name, array in valid_inputs.items()}), expected
        )
    for _ in range(40):
        name = choose_option(rng, list(valid_inputs))
        invalid_value = choose_option(
            rng, [corrupt_array(rng, valid_inputs[name])] * 4 + [choose_option(rng, INVALID_VALUES)]
        )
        with suppress(*EXPECTED_ERRORS):
            assert np.isfinite(call(valid_inputs | {name: invalid_value})).all(), (name, invalid_value)
