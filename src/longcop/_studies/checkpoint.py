"""Stores a study's finished chunks in an SQLite file, one transaction each, so that a killed process loses none."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager

import numpy as np

from longcop._base.aliases import FloatSeries
from longcop._base.atomic_write import PathLike, resolve_destination
from longcop._base.exceptions import DataError, ModelError
from longcop._parallel.scheduler import Chunk
from longcop._studies.store import ReplicateStore
from longcop._studies.task import ChunkOutput, ReplicateMessage, ReplicateTask

APPLICATION_ID, FORMAT_VERSION = 0x4C435354, 2
_VERSION_1_TABLES = (
    "study (name TEXT, value TEXT)",
    "chunks (scenario INTEGER, start INTEGER, stop INTEGER, estimates BLOB, messages TEXT)",
)
_VERSION_2_TABLES = (
    "fingerprints (function TEXT, digest BLOB, PRIMARY KEY (function, digest)) WITHOUT ROWID",
    "retries (last_rowid INTEGER)",
)


class Checkpoint:
    """An open checkpoint whose settings match `task`.

    Callers must wrap every write except `add_chunk` in `begin_transaction`.
    """

    def __init__(self, connection: sqlite3.Connection, task: ReplicateTask, path: str) -> None:
        self.connection, self.path = connection, path
        settings = _serialize_settings(task)
        with self.begin_transaction():
            if not self._query_scalar("SELECT count(*) FROM sqlite_master"):
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._create_tables(*_VERSION_1_TABLES, *_VERSION_2_TABLES)
                connection.executemany("INSERT INTO study VALUES (?, ?)", settings.items())
        if self._query_scalar("PRAGMA application_id") != APPLICATION_ID:
            raise DataError(f"{path} is not a study checkpoint. Use a different checkpoint path.")
        if self.version > FORMAT_VERSION:
            raise DataError(
                f"{path} is from a newer longcop (format version {self.version}). Use a different checkpoint path."
            )
        stored_settings = dict(connection.execute("SELECT name, value FROM study"))
        for name, value in settings.items():
            if stored_settings.get(name) != value:
                raise self.make_mismatch_error(f"it differs in its {name}")

    @property
    def version(self) -> int:
        return self._query_scalar("PRAGMA user_version")

    @contextmanager
    def begin_transaction(self) -> Iterator[None]:
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield

    def migrate_schema(self) -> None:
        if self.version == 1:
            self._create_tables(*_VERSION_2_TABLES)

    def load_chunks(self, store: ReplicateStore) -> None:
        """Add the stored replicates to `store`, except the failures that `mark_failures_for_retry` has marked."""
        last_rowid = self._query_scalar("SELECT total(last_rowid) FROM retries") if self.version > 1 else 0
        try:
            self._load_rows(store, "rowid <= ?", last_rowid)
            store.discard_failures()
            self._load_rows(store, "rowid > ?", last_rowid)
        except IndexError, TypeError, ValueError:
            raise DataError(
                f"The checkpoint {self.path} is damaged. Use a different checkpoint path, or delete it."
            ) from None

    def add_chunk(self, chunk: Chunk, output: ChunkOutput) -> None:
        """Store and commit a finished chunk."""
        row = *chunk, output.values.astype("<f8").tobytes(), json.dumps(output.messages)
        with self.connection:
            self.connection.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", row)

    def list_successful_estimators(self, estimator_count: int) -> list[int]:
        """Return the indices of the estimators that have a stored replicate without a failure."""
        replicate_count, failure_counts = 0, np.zeros(estimator_count, int)
        for chunk_size, messages in self.connection.execute("SELECT stop - start, messages FROM chunks"):
            replicate_count += chunk_size
            for message in _parse_messages(messages):
                failure_counts[message.estimator] += message.failed
        return [index for index, count in enumerate(failure_counts) if count < replicate_count]

    def mark_failures_for_retry(self) -> None:
        """Mark every stored failure to be rerun. The mark persists even if this process is killed before the rerun."""
        self.connection.execute("DELETE FROM retries")
        self.connection.execute("INSERT INTO retries SELECT max(rowid) FROM chunks")

    def read_digests(self, function_label: str) -> set[bytes]:
        rows = self.connection.execute("SELECT digest FROM fingerprints WHERE function = ?", (function_label,))
        return {digest for (digest,) in rows}

    def add_digests(self, digests: Mapping[str, Collection[bytes]]) -> None:
        rows = ((label, digest) for label in digests for digest in digests[label])
        self.connection.executemany("INSERT OR IGNORE INTO fingerprints VALUES (?, ?)", rows)

    def delete_digests(self, function_labels: Collection[str]) -> None:
        self.connection.executemany("DELETE FROM fingerprints WHERE function = ?", zip(function_labels))

    def make_mismatch_error(self, reason: str, advice: str = "") -> DataError:
        return DataError(
            f"{self.path} is the checkpoint of another study: {reason}. "
            f"Use a different checkpoint path, or delete it.{advice}"
        )

    def _load_rows(self, store: ReplicateStore, condition: str, rowid: int) -> None:
        rows = self.connection.execute(f"SELECT * FROM chunks WHERE {condition} ORDER BY rowid", (rowid,))
        for scenario, start, stop, estimates, messages in rows:
            values = np.frombuffer(estimates, "<f8").reshape(stop - start, *store.values[scenario].shape[1:])
            store.add_chunk(Chunk(scenario, start, stop), ChunkOutput(values, _parse_messages(messages)))

    def _create_tables(self, *definitions: str) -> None:
        for definition in definitions:
            self.connection.execute(f"CREATE TABLE {definition}")
        self.connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _query_scalar(self, query: str) -> int:
        return int(self.connection.execute(query).fetchone()[0])


@contextmanager
def open_checkpoint(path: PathLike, task: ReplicateTask) -> Iterator[Checkpoint]:
    """Open or create the checkpoint at `path`, in which `~` is expanded."""
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"checkpoint must be the path of a file, not {path!r}.")
    prefix = f"The checkpoint {os.fspath(path)} cannot be used"
    try:
        resolved_path = resolve_destination(path)
    except OSError as error:
        raise DataError(f"{prefix}. {error.strerror}.") from None
    try:
        with closing(sqlite3.connect(resolved_path)) as connection:
            yield Checkpoint(connection, task, os.fspath(path))
    except sqlite3.DatabaseError as error:
        raise DataError(f"{prefix}: {error}.") from None


def _parse_messages(text: str) -> list[ReplicateMessage]:
    return [ReplicateMessage(*fields) for fields in json.loads(text)]


def _serialize_settings(task: ReplicateTask) -> dict[str, str]:
    def round_truth(truth: float | FloatSeries) -> list[str]:
        """Format `truth` to nine significant digits, since a computed value may differ slightly between machines."""
        return [f"{number:.9g}" for number in np.ravel(truth)]

    settings = {
        "seed": task.seed,
        "level": task.confidence_level,
        "estimators": list(task.estimators),
        "scenarios": task.scenarios,
        "truth": [{name: round_truth(value) for name, value in truth.values.items()} for truth in task.truths],
    }
    return {name: json.dumps(value) for name, value in settings.items()}
