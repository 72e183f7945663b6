"""Writes a result's tables and diagnostic plots as one self-contained HTML page."""

import base64
import io
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from matplotlib.figure import Figure

from longcop._base.atomic_write import PathLike, write_atomically
from longcop._base.exceptions import DataError, ModelError
from longcop._base.result import Result
from longcop._base.summary import Summary
from longcop._base.version import get_version
from longcop._modeling.canvas import list_result_plots

_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2733; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h3 { font-size: 1.4rem; border-bottom: 2px solid #33475b; margin-top: 2.5rem }
table { border: 0; border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums }
th, td { border: 0; border-bottom: 1px solid #dde2e7; padding: .2rem .7rem; text-align: right }
tbody th { text-align: left; font-weight: normal }
.warning { background: #fdf0e6; border-left: 4px solid #d55e00; padding: .5rem 1rem }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); gap: 1.5rem }
figure { margin: 0 } img { width: 100% } figcaption, footer { color: #5a6672; font-size: .9rem }
footer { margin-top: 2rem }
</style>"""


def report(result: Result, path: PathLike, level: float = 0.95) -> None:
    """Write a result's summary and diagnostic plots as one self-contained HTML page.

    The page contains no subject ids, but its plots show individual measurements.

    Parameters
    ----------
    result : Result
        Any longcop result, such as a fit, a posterior, a bootstrap or a study.
    path : str or path-like
        The output file. An existing file is replaced atomically.
    level : float, default 0.95
        The confidence level of the intervals. A study uses the confidence level with which it was run.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import longcop as lc
    >>> fit = lc.MixedModel("log(bili) ~ years + (1 | id)").fit(lc.datasets.pbcseq().head(100))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     lc.report(fit, Path(directory, "fit.html"))
    ...     Path(directory, "fit.html").read_text(encoding="utf-8")[:15]
    '<!DOCTYPE html>'
    """
    if not isinstance(result, Result):
        raise ModelError(f"result must be a longcop Result, not a {type(result).__name__}.")
    write_report(result, result._summarize(level), path, [], level)


def write_report(
    result: Result, summary: Summary, path: PathLike, warning_messages: Sequence[str], confidence_level: float
) -> None:
    """Write `warning_messages`, `summary` and the plots of `result` to `path` as an HTML page."""
    figures = [_render_figure(*plot_entry) for plot_entry in list_result_plots(result, confidence_level)]
    parts = [
        f"{_HEAD}<title>{escape(summary.title)}</title></head><body>",
        *(f'<p class="warning">{escape(text)}</p>' for text in dict.fromkeys(warning_messages)),
        summary._repr_html_(),
        *([f'<h3>Plots</h3><div class="plots">{"".join(figures)}</div>'] if figures else []),
        f"<footer>longcop {get_version()}</footer></body></html>\n",
    ]
    with write_atomically(path) as file:
        file.write("\n".join(parts).encode(errors="xmlcharrefreplace"))


def _render_figure(caption: str, draw: Callable[..., Any]) -> str:
    """Return an HTML figure with the plot from `draw` as a PNG, or a paragraph with the error that `draw` raised."""
    figure, image = Figure((5.6, 3.9), layout="constrained"), io.BytesIO()
    try:
        draw(ax=figure.subplots())
    except (DataError, ModelError) as error:
        return f"<p>{escape(caption)}: not drawn. {escape(str(error))}</p>"
    figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
    data_uri = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return f'<figure><img src="{data_uri}" alt="{escape(caption)}"><figcaption>{escape(caption)}</figcaption></figure>'
