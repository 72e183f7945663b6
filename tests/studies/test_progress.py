"""The notebook progress bar shows the finished fraction. Its widgets are mocks, so Jupyter is not needed."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from support.studies import estimate_t_interval, run_study
from tqdm import notebook

from longcop._base import progress


@pytest.fixture
def widget(monkeypatch):
    """Return the progress widget. `frames` lists its value and maximum after each update of the display."""
    widget = SimpleNamespace(max=1, value=0, bar_style="", layout=MagicMock(), style=MagicMock(), frames=[])
    widget.container = MagicMock(children=[MagicMock(), widget, MagicMock()])

    class RecordingBar(notebook.tqdm):
        def __init__(self, **options):
            super().__init__(display=False, mininterval=0, miniters=1, **options)

        def status_printer(self, file, total, *_):
            widget.max = total or 1
            return widget.container

        def display(self, *arguments, **options):
            super().display(*arguments, **options)
            widget.frames.append((widget.value, widget.max))

    monkeypatch.setattr(progress, "tqdm", RecordingBar)
    return widget


def test_widget_tracks_growing_total_and_closes(widget):
    with progress.open_progress_bar(True, "Sampling", "draws") as report_progress:
        report_progress(0, 0)
        for counts in [(10, 100), (90, 100), (120, 400), (390, 400)]:
            report_progress(*counts)
            assert widget.frames[-1] == counts
    assert widget.bar_style != "danger"
    widget.container.close.assert_called()


def test_resumed_study_starts_from_its_stored_replicates(widget, tmp_path):
    options = {"estimators": {"t": estimate_t_interval}, "checkpoint": tmp_path / "study.checkpoint"}
    run_study(replicates=30, **options)
    run_study(replicates=100, progress=True, **options)
    frames = [frame for frame in widget.frames if frame[0]]
    assert (frames[0], frames[-1]) == ((30, 100), (100, 100))
