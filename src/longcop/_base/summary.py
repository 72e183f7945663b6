"""The layout of every result's `summary()`."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

import pandas as pd

LINE_WIDTH = 100
_MIN_PRINTED_P_VALUE = 1e-4
_MIN_ROUNDED_TO_INTEGER, _MAX_ROUNDED_TO_INTEGER = 1e5, 1e10
"""Magnitudes in this range are printed as integers, where five significant digits would need an exponent."""


def format_label(value: object, digits: int = 12) -> str:
    """Format a factor level for a parameter name. A float gets at most `digits` significant digits."""
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def _format_table(table: pd.DataFrame) -> pd.DataFrame:
    def format_cell(column: str, value: float | str) -> str:
        if isinstance(value, str):
            return value
        if pd.isna(value):
            return ""
        if column == "p":
            return f"{value:.4f}" if value >= _MIN_PRINTED_P_VALUE else "<0.0001"
        if column.startswith("ess_") or column == "r_hat":
            return f"{value:.3f}" if column == "r_hat" else f"{value:.0f}"
        if column == "mcse":
            return f"{value:.2g}"
        if column in ("dof", "t", "F"):
            return f"{value:.1f}" if column == "dof" else f"{value:.2f}"
        if _MIN_ROUNDED_TO_INTEGER <= abs(value) < _MAX_ROUNDED_TO_INTEGER:
            return f"{value:.0f}"
        return f"{value + 0:.5g}"  # Adding 0 converts -0.0 to 0.0.

    return pd.DataFrame(
        {name: [format_cell(name, value) for value in table[name]] for name in table.columns}, table.index
    )


@dataclass(frozen=True, repr=False)
class Summary:
    """A report that prints as text and displays as HTML in a notebook.

    Attributes
    ----------
    title : str
        The heading.
    facts : mapping of str to str
        The labelled values that are listed under the title, such as the sample size.
    tables : mapping of str to pandas.DataFrame
        The unformatted tables, keyed by heading.
    notes : sequence of str
        The notes that follow the tables.
    parts : sequence of Summary
        Nested summaries, which are shown last.
    """

    title: str
    facts: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: Sequence[str] = ()
    parts: Sequence[Summary] = ()

    def _iterate_paragraphs(self) -> Iterator[str]:
        label_width = max(map(len, self.facts), default=0) + 2
        facts = (f"{name + ':':<{label_width}}{value}" for name, value in self.facts.items())
        yield "\n".join([self.title, "=" * len(self.title), *facts])
        for heading, table in self.tables.items():
            yield f"{heading}\n{_format_table(table).to_string(col_space=9)}"
        for note in self.notes:
            yield textwrap.fill(f"Note: {note}", LINE_WIDTH)
        yield from map(str, self.parts)

    def __repr__(self) -> str:
        return "\n\n".join(self._iterate_paragraphs())

    def _repr_html_(self) -> str:
        facts = (f"<b>{escape(name)}:</b> {escape(value)}" for name, value in self.facts.items())
        return "\n".join(
            [
                f"<h3>{escape(self.title)}</h3>",
                f"<p>{'<br>'.join(facts)}</p>",
                *(f"<h4>{escape(name)}</h4>{_format_table(table).to_html()}" for name, table in self.tables.items()),
                *(f"<p><i>Note:</i> {escape(note)}</p>" for note in self.notes),
                *(part._repr_html_() for part in self.parts),
            ]
        )
