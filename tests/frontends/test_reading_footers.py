"""A footer whose statistics cannot be reproduced exactly raises `DataError` instead of being read as a subject."""

import numpy as np
import pandas as pd
import pytest
from support.designs import simulate_panel

import longcop as lc

FRAME = (
    simulate_panel(np.random.default_rng(1), 18)[["id", "t", "y"]]
    .round(3)
    .assign(y=lambda frame: frame.y + 30)
    .round(3)
)
NAMES = FRAME.id.map(lambda index: "abcdefghijklmnopqr"[index] * 3)
FOOTERS = {
    "filtered total": {"id": ["Total"], "t": [40], "y": [FRAME.y[:20].sum()]},
    "quartiles": {"id": ["Q1", "Q3"], "t": [1, 3], "y": FRAME.y.quantile([0.25, 0.75]).tolist()},
    "total by visit": {"id": "Total", "t": range(5), "y": FRAME.groupby("t").y.sum()},
    "mean by visit": {"id": "Mean", "t": range(5), "y": FRAME.groupby("t").y.mean().round(2)},
}


@pytest.mark.parametrize(
    ("footer", "ids"), [*((name, FRAME.id) for name in FOOTERS), ("total by visit", NAMES), ("mean by visit", NAMES)]
)
def test_unmatched_footer_raises_data_error(footer, ids, tmp_path):
    footer_rows = pd.DataFrame(FOOTERS[footer])
    pd.concat([FRAME.assign(id=ids), footer_rows]).to_csv(path := tmp_path / "data.csv", index=False)
    with pytest.raises(lc.DataError, match=f"footer={len(footer_rows)} "):
        lc.read(path)
    assert lc.read(path, footer=len(footer_rows)).y.tolist() == FRAME.y.tolist()


@pytest.mark.parametrize("ids", [FRAME.id, NAMES])
def test_last_subject_named_sum_is_data(ids, tmp_path):
    FRAME.assign(id=ids.astype(str).mask(FRAME.id == 17, "Sum")).to_csv(path := tmp_path / "data.csv", index=False)
    assert len(lc.read(path)) == len(FRAME)


def test_invalid_date_does_not_change_inferred_field_order(tmp_path):
    (path := tmp_path / "data.csv").write_text("day,y\n24-01-15,1\n24-02-13,2\n24-03-00,3\n")
    with pytest.raises(lc.DataError, match="yearfirst"):
        lc.read(path)
    with pytest.raises(lc.DataError, match="24-03-00"):
        lc.read(path, yearfirst=True)
