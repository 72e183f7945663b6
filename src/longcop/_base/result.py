"""The base of every result, with the hooks through which the front ends use it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, Self

import pandas as pd

from longcop._base.aliases import AnyIndex, FloatArray
from longcop._base.atomic_write import PathLike
from longcop._base.exceptions import DataError
from longcop._base.identity import Identifiable
from longcop._base.records import RawRecord, Record, encode_record
from longcop._base.registry import Registry, find_module
from longcop._base.summary import Summary
from longcop._base.version import get_version
lazy from longcop._base.archive import write_archive

RESULT_CLASSES: Registry[type[Result]] = Registry()


class Predictor(NamedTuple):
    """A result's `predict` method, and what the command needs in order to read its new rows."""

    predict: Callable[..., pd.DataFrame]
    columns: Mapping[str, Any]
    """The fitted `Column` for each name that the new rows may have."""
    subject: str
    time: str | None


class Result(Identifiable, ABC):
    """The abstract base class of all results. Each has a table and a summary, and can be saved."""

    _kind: ClassVar[str]
    """The name in saved files and in the command's output. A class registers it as `class C(Result, kind=...)`."""
    _package: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind is not None:
            cls._kind, cls._package = kind, cls.__module__.rpartition(".")[0]
            RESULT_CLASSES.register(kind, cls)

    @property
    @abstractmethod
    def converged(self) -> bool:
        """Whether the computation converged."""

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """Return the estimates as a table.

        Returns
        -------
        pandas.DataFrame
            One row per parameter. The columns depend on the result type.
        """

    @abstractmethod
    def summary(self) -> Summary:
        """Return a formatted report of the result.

        Returns
        -------
        Summary
            A report that prints as text and displays as HTML in a notebook.
        """

    def save(self, path: PathLike) -> None:
        """Write the result to a file that `longcop.load` reads.

        The file of a fit contains the subject data that the fit used, so share it only as you would share the data.

        Parameters
        ----------
        path : str or os.PathLike
            The output file. An existing file is replaced atomically.

        Raises
        ------
        DataError
            If a label or a time zone has a type that cannot be saved.
        OSError
            If the file cannot be written.
        """
        write_archive(path, {"longcop": get_version(), **self._encode(self._to_record()).values})

    @abstractmethod
    def _to_record(self) -> Record:
        """Return the record that is saved."""

    @classmethod
    @abstractmethod
    def _from_record(cls, raw: RawRecord) -> Self:
        """Decode and validate a saved record, and rebuild the result."""

    def _encode(self, record: Record) -> RawRecord:
        return RawRecord({"kind": self._kind, **encode_record(record)})

    def _find_module(self, name: str) -> ModuleType | None:
        """Return the `plots` or `comparison` module of the package that defines this kind, if it has one."""
        return find_module(self._package, name)

    def _summarize(self, confidence_level: float) -> Summary:
        """Return the summary for a report, with any intervals at `confidence_level`."""
        return self.summary()

    def _tabulate(self, names: Sequence[str], confidence_level: float) -> pd.DataFrame:
        """Return the table for a study. It may omit expensive rows that are not in `names`."""
        return self.table()

    def _compute_intervals(self, names: Sequence[str], confidence_level: float) -> dict[str, FloatArray] | None:
        """Return the estimate, standard error and bounds of all `names` without a DataFrame, or None to use a table."""
        return None

    def _evaluate_curve(self, name: str, points: AnyIndex, confidence_level: float) -> pd.DataFrame | None:
        """Return a curve's `estimate`, `lower` and `upper` for a study, or None if there is no curve of this name."""
        return None

    def _get_predictor(self) -> Predictor | None:
        """Return the `Predictor` for the command line, or None if the result has no `predict` method."""
        return None

    def _get_identity(self) -> dict[str, Any]:
        # The saved format is stable between releases, unlike the attributes.
        try:
            return dict(encode_record(self._to_record()))
        except DataError:  # Some types of label cannot be saved.
            return {"table": self.table()}


def decode_result(raw: RawRecord) -> Result:
    if (result_class := RESULT_CLASSES.find_class(kind := raw.values.get("kind"))) is None:
        raise DataError(f"Field {raw.path + 'kind'!r} is {kind!r:.40}; expected one of {RESULT_CLASSES.list_names()}.")
    return result_class._from_record(raw)
