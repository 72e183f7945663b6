import datetime
import io
import json
import pickle
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from support import saved

import longcop as lc
from longcop._base import archive
from longcop._base.result import RESULT_CLASSES

KINDS = sorted({*RESULT_CLASSES.list_names(), lc.BootstrapResult._kind, lc.StudyResult._kind})
FRAME = saved.simulate_visits()
MODEL = lc.MixedModel("a ~ arm + t + (1 | id)", time="t")


@pytest.fixture(scope="module")
def results():
    return saved.compute_results()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.longcop"


def save_and_load(result, path):
    result.save(path)
    return lc.load(path)


@pytest.mark.parametrize("kind", KINDS)
def test_every_result_kind_round_trips_exactly(results, kind, path):
    original, loaded = results[kind], save_and_load(results[kind], path)
    assert type(loaded) is type(original)
    assert getattr(loaded, "model", None) == getattr(original, "model", None)
    for name, table in saved.get_output_tables(original).items():
        assert_frame_equal(saved.get_output_tables(loaded)[name], table, check_exact=True)
    assert str(loaded.summary()) == str(pickle.loads(pickle.dumps(loaded)).summary()) == str(original.summary())
    original_bytes = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == original_bytes


@pytest.mark.parametrize(
    "fixture_path",
    sorted(saved.FIXTURE_DIRECTORY.glob("*/*.longcop")),
    ids=lambda fixture_path: "/".join(fixture_path.parts[-2:]),
)
def test_all_format_versions_load_with_expected_tables(fixture_path):
    expected = json.loads((fixture_path.parent / "expected_tables.json").read_text())[fixture_path.stem]
    for name, table in saved.get_output_tables(lc.load(fixture_path)).items():
        # Profile intervals and sandwich estimates are recomputed on loading, so `table` has a wider tolerance.
        np.testing.assert_allclose(table.to_numpy(float), expected[name], 1e-3 if name == "table" else 1e-5, 1e-6)


def test_each_kind_has_a_fixture_of_the_current_version():
    assert {
        fixture_path.stem for fixture_path in saved.FIXTURE_DIRECTORY.glob(f"version_{archive.VERSION}/*.longcop")
    } == set(KINDS)


def test_loaded_results_match_original_in_derived_methods(results, path):
    for kind in ("mixed", "joint"):
        original, loaded = results[kind], save_and_load(results[kind], path)
        assert_frame_equal(loaded.simulate(seed=1), original.simulate(seed=1))
        assert_frame_equal(loaded.bootstrap(5, seed=1).replicates, original.bootstrap(5, seed=1).replicates)
    assert_frame_equal(lc.compare(loaded), lc.compare(original))
    study = save_and_load(results["study"], path)
    assert_frame_equal(study.messages, results["study"].messages)
    with pytest.raises(lc.ModelError, match="holds no code"):
        study.data(0, n=5)


NUMERIC_IDS = FRAME.id.astype(int)
IDS = {
    "nullable": NUMERIC_IDS.astype("Int64") + 2**60,
    "float": NUMERIC_IDS / 2,
    "category": NUMERIC_IDS.astype("category"),
    "string": FRAME.id.astype("string") + "\N{SNOWMAN}",
    "arrow": FRAME.id.astype("string[pyarrow]"),
    "mixed": pd.Series([subject_id if subject_id % 2 else str(subject_id) for subject_id in NUMERIC_IDS]),
    "uuid": NUMERIC_IDS.map(lambda subject_id: uuid.UUID(int=subject_id)),
    "decimal": NUMERIC_IDS.map(Decimal),
    "tuple": NUMERIC_IDS.map(lambda subject_id: ("site", subject_id)),
    "date": NUMERIC_IDS.map(lambda subject_id: datetime.date(2020, 1, subject_id + 1)),
    "bytes": FRAME.id.map(str.encode),
}
FRAME_TRANSFORMS = {
    "zone": lambda frame: frame.assign(t=frame.day.dt.tz_localize("Europe/London") + pd.Timedelta(days=20)),
    "duration": lambda frame: frame.assign(t=pd.to_timedelta(frame.t, "h")),
    "first date dropped": lambda frame: frame.assign(t=frame.day.mask(frame.a.isna(), pd.Timestamp("2019-01-01"))),
    "intervals": lambda frame: frame.assign(arm=pd.cut(frame.age, [0, 45, 55, np.inf])),
    "periods": lambda frame: frame.assign(arm=frame.day.dt.to_period("2W").where(frame.age > 0).astype("category")),
    "logical": lambda frame: frame.assign(arm=(frame.age > 50).astype("boolean")),
    "two-level index": lambda frame: frame.set_index([frame.id.rename("who"), frame.day.rename(0)]),
    "text index": lambda frame: frame.set_axis([f"r{i}" for i in range(95)] + [None]),
    "polars": lambda frame: pl.DataFrame({name: frame[name].tolist() for name in ("id", "t", "arm", "a")}),
}


@pytest.mark.parametrize(
    "frame",
    [*(FRAME.assign(id=ids) for ids in IDS.values()), *(transform(FRAME) for transform in FRAME_TRANSFORMS.values())],
    ids=[*IDS, *FRAME_TRANSFORMS],
)
def test_round_trip_preserves_label_types(frame, path):
    fit = lc.MixedModel("a ~ arm + (1 | id)", time="t", serial="exponential").fit(frame)
    loaded = save_and_load(fit, path)
    assert_frame_equal(loaded.predict(frame[:4]), fit.predict(frame[:4]), check_exact=True)
    assert_frame_equal(loaded.random_effects, fit.random_effects)
    assert_series_equal(loaded.residuals(), fit.residuals())
    assert str(loaded.summary()) == str(fit.summary())


@pytest.mark.parametrize(
    "model",
    [
        lc.MixedModel("a ~ t", subject="id", time="day", serial=lc.serial.Brownian(origin=datetime.date(2020, 2, 1))),
        lc.MixedModel("a ~ t", subject="id", time="t", serial=lc.serial.Convolution("biweight", [0, 1.5, 4], 3)),
        lc.MixedModel("a ~ C(arm, contr.sum) * cr(age, df=3, constraints='center')", subject="id", serial="cs"),
        lc.MixedModel("a ~ I(arm == 'drug') + scale(age)", subject="id", time="t", serial="unstructured"),
        lc.MedianModel("I(a - age) ~ age", subject="id", time="t", trend=lc.Spline(2, [1.5])),
        lc.MedianModel("a ~ 1", subject="id", time="t", trend=None),
    ],
    ids=lambda model: model.formula,
)
def test_specifications_and_prepared_fits_round_trip(model, path):
    complete_rows = FRAME.dropna()
    for fit in (model.fit(FRAME), model.prepare(complete_rows).fit(complete_rows.b.to_numpy())):
        loaded = save_and_load(fit, path)
        assert loaded.model == model
        assert_frame_equal(loaded.predict(saved.make_new_rows()), fit.predict(saved.make_new_rows()), check_exact=True)


def test_unused_columns_are_not_stored(path):
    MODEL.fit(FRAME.assign(name="Private Person")).save(path)
    assert b"Private" not in path.read_bytes()


def test_truncated_or_corrupted_file_raises_data_error(path):
    MODEL.fit(FRAME).save(path)
    contents = path.read_bytes()
    for offset in [*range(0, len(contents), 97), *range(len(contents) - 100, len(contents))]:
        for corrupted in (
            contents[:offset],
            contents[:offset] + bytes([contents[offset] ^ 1]) + contents[offset + 1 :],
        ):
            path.write_bytes(corrupted)
            with pytest.raises(lc.DataError, match=r"fit\.longcop"):
                lc.load(path)


def test_newer_or_unknown_format_raises_data_error(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", archive.VERSION + 1)
        MODEL.fit(FRAME).save(path)
    with pytest.raises(lc.DataError, match="from a newer longcop"):
        lc.load(path)
    path.write_bytes(pickle.dumps(MODEL))
    with pytest.raises(lc.DataError, match="is not a saved longcop result"):
        lc.load(path)


class PicklePayload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_load_does_not_execute_code(path, monkeypatch):
    marker_path = path.with_name("marker")
    MODEL.fit(FRAME).save(path)
    contents, write_array = archive.read_archive(path), np.lib.format.write_array
    with monkeypatch.context() as patch:
        patch.setattr(np.lib.format, "write_array", lambda stream, array, allow_pickle: write_array(stream, array))
        archive.write_archive(path, contents | {"variances": np.array([PicklePayload(marker_path)])})
    with pytest.raises(lc.DataError, match="Object arrays"):
        lc.load(path)
    contents["model"]["formula"] = f"a ~ I(open({str(marker_path)!r}, 'w')) + (1 | id)"
    archive.write_archive(path, contents)
    with pytest.raises(lc.DataError, match="The formula cannot use"):
        lc.load(path)
    assert not marker_path.exists()


def find_array_entries(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if isinstance(child, np.ndarray):
            yield value, key
        yield from find_array_entries(child)


@pytest.mark.parametrize("kind", ["mixed", "joint", "median", "median-posterior", "study"])
def test_wrong_array_length_with_valid_checksum_raises_data_error(results, kind, path):
    results[kind].save(path)
    contents = archive.read_archive(path)
    for container, key in [entry for entry in find_array_entries(contents) if entry[1] != "edges"][:30]:
        if (original := container[key]).size > 1:
            container[key] = original[:-1]
            archive.write_archive(path, contents)
            with pytest.raises(lc.DataError, match="does not hold a valid result"):
                lc.load(path)
            container[key] = original


def test_failed_save_preserves_existing_file(path, monkeypatch):
    def raise_disk_full(*arguments, **options):
        raise OSError("No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(np.lib.format, "write_array", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        MODEL.fit(FRAME).save(path)
    with pytest.raises(OSError, match="not a regular file"):
        MODEL.fit(FRAME).save(path.parent)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"old")


def test_format_is_readable_as_zip_json_and_npy(path):
    fit = MODEL.fit(FRAME)
    fit.save(path)
    with zipfile.ZipFile(path) as zip_file:
        document = json.loads(zip_file.read("result.json"))
        assert (np.load(io.BytesIO(zip_file.read(document["estimates"]["beta"]["$array"]))) == fit.params).all()


@pytest.mark.parametrize("index", [None, "id", ["id", "t"]])
def test_filtered_subject_ids_are_not_stored(path, index):
    frame = saved.simulate_visits().assign(id=lambda visits: ("name" + visits.id).astype("category"))
    frame = frame.set_index(index, drop=False) if index else frame
    lc.MixedModel("a ~ t + (1 | id)").fit(frame[frame["id"] != "name07"]).save(path)
    assert (b"name07" in path.read_bytes(), b"name08" in path.read_bytes()) == (False, True)


@pytest.mark.parametrize("index", ["label", ["label", "t"]])
def test_dropped_rows_are_not_stored(path, index):
    frame = FRAME.assign(label="row" + FRAME.index.astype(str), note=np.where(FRAME.index == 5, "rare", FRAME.arm))
    frame.loc[5, "b"] = np.nan
    frame = frame.set_index(index, drop=False)
    MODEL.fit(frame).save(path)
    assert [label in path.read_bytes() for label in (b'"row5"', b'"row40"', b'"row41"')] == [False, False, True]
    joint = lc.CopulaModel(MODEL, lc.MixedModel("b ~ (1 | id)"), dependence="note").fit(frame)
    assert_frame_equal(save_and_load(joint, path).simulate(1), joint.simulate(1))
    assert [label in path.read_bytes() for label in (b'"row5"', b"rare", b'"row40"')] == [False, False, True]


@pytest.mark.parametrize(
    "fixture_path",
    sorted(saved.FIXTURE_DIRECTORY.glob("version_1*/*.longcop")),
    ids=lambda fixture_path: fixture_path.stem,
)
def test_format_1_results_round_trip(fixture_path, path):
    original = lc.load(fixture_path)
    assert_frame_equal(save_and_load(original, path).table(), original.table())


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("beta", np.zeros(2), r"Field 'estimates.beta' has shape \(2,\); expected \(3,\)\."),
        ("beta", np.full(3, np.nan), "Field 'estimates.beta' has values that are not finite"),
        ("beta", np.array(["a"] * 3), "Field 'estimates.beta' has dtype <U1; expected float64"),
        ("converged", 1, "Field 'estimates.converged' has type int; expected bool"),
        ("held", ["rho", 2], r"Field 'estimates.held\[1\]' has type int; expected str"),
    ],
)
def test_invalid_field_is_named(field, value, message, path):
    MODEL.fit(FRAME).save(path)
    contents = archive.read_archive(path)
    contents["estimates"][field] = value
    archive.write_archive(path, contents)
    with pytest.raises(lc.DataError, match=message):
        lc.load(path)
