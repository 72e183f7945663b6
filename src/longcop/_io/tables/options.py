"""The options of `read`, and the selection of columns that they specify."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from longcop._base.exceptions import DataError, ModelError
from longcop._base.validation import check_choice, validate_bool, validate_integer
from longcop._data.frame import suggest_column

TYPES = ("number", "text", "date", "id")
MAX_COLUMNS = 100_000
_ID_NAME = re.compile(r"(?i:(.*[_ .])?(id|u?subjid|(subject|patient|participant)(id)?))|.*[a-z](ID|Id)")


def normalize_name(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


@dataclass(frozen=True)
class ColumnSpec:
    """A selected column: its index in the file, its type if known, and its codes for a missing value."""

    name: str
    index: int
    kind: str | None
    missing: Sequence[str] = ()

    @property
    def numeric_missing(self) -> list[float]:
        return [float(code.replace(",", ".")) for code in self.missing if re.fullmatch(r"[-+]?\d+([.,]\d*)?", code)]


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read`."""

    columns: Sequence[str] | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[tuple[str | None, str]] = ()
    """Pairs of a column name and a code. The name None applies the code to every column."""
    sheet: str | None = None
    header: int | None = None
    footer: int | None = None
    separator: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    yearfirst: bool = False
    encoding: str | None = None
    allow_absent_columns: bool = False
    """Whether to skip a requested column missing from the file. Its other columns are then also read, as text."""

    def __post_init__(self) -> None:
        if self.columns is not None and not (self.columns and all(isinstance(name, str) for name in self.columns)):
            raise ModelError(f"columns must be a list of names, not {self.columns!r:.60}.")
        if not isinstance(self.types, Mapping) or not all(isinstance(name, str) for name in self.types):
            raise ModelError("types must map column names to types, such as {'site': 'text'}.")
        for name, kind in self.types.items():
            check_choice(f"The type of {name!r}", kind, TYPES)
        if self.header is not None:
            validate_integer("header", self.header, 1, 1000)
        if self.footer is not None:
            validate_integer("footer", self.footer, 0, 1000)
        if self.separator is not None and not (
            isinstance(self.separator, str) and len(self.separator.encode()) == 1 and self.separator not in '"\r\n\0'
        ):
            raise ModelError(f"separator must be one ASCII character, not {self.separator!r}.")
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.dayfirst is not None:
            validate_bool("dayfirst", self.dayfirst)
        validate_bool("yearfirst", self.yearfirst)

    def select_columns(self, names: Sequence[str]) -> list[ColumnSpec]:
        """Return the requested columns, given the `names` in the file's header."""
        if len(names) > MAX_COLUMNS:
            raise DataError(f"The file has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
        types = {self._find_index(name, names): kind for name, kind in self.types.items()}
        missing = [(-1 if name is None else self._find_index(name, names), code) for name, code in self.missing]
        indices = {name: self._find_index(name, names) for name in self.columns or ()}
        specs = []
        for name, index in indices.items() or zip(names, range(len(names)), strict=True):
            if index is not None:
                kind = types.get(index, "id" if _ID_NAME.fullmatch(name) else None)
                codes = [code for column_index, code in missing if column_index in (-1, index)]
                specs.append(ColumnSpec(name, index, kind, codes))
        # If a skipped name is required later, the error can then suggest the file's closest name.
        unselected_indices = {
            name: i for i, name in enumerate(names) if i not in indices.values() and None in indices.values()
        }
        return specs + [ColumnSpec(name, index, "text") for name, index in unselected_indices.items()]

    def _find_index(self, name: str, names: Sequence[str]) -> int | None:
        """Return the index of `name` in `names`, or None if it is absent and `allow_absent_columns` is set.

        Letter case, spaces and underscores are ignored unless there is an exact match.
        """
        matches = [i for i, other in enumerate(names) if other == name]
        matches = matches or [i for i, other in enumerate(names) if normalize_name(other) == normalize_name(name)]
        if len(matches) > 1:
            raise DataError(f"The file has more than one column called {name!r}. Rename the others.")
        if not matches and not self.allow_absent_columns:
            raise DataError(f"The file has no column {name!r}. {suggest_column(name, names)}")
        return matches[0] if matches else None
