"""Validates that a study's current functions would reproduce a checkpoint's replicates."""

import hashlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from longcop._base.atomic_write import PathLike
from longcop._studies.checkpoint import Checkpoint, open_checkpoint
from longcop._studies.fingerprint import MERGED_SUFFIX, AccessPath, Fingerprint, compute_fingerprint
from longcop._studies.replay import Replay
from longcop._studies.store import ReplicateStore
from longcop._studies.task import ReplicateTask

type Fingerprints = dict[str, Fingerprint]
"""Maps a function's label, which is `generate` or `estimator 'name'`, to its fingerprint."""


@contextmanager
def resume_from_checkpoint(
    path: PathLike, task: ReplicateTask, store: ReplicateStore, accept_edit: str | None
) -> Iterator[Checkpoint]:
    """Open the checkpoint at `path` and load its replicates into `store`.

    If they are stale, raise a DataError and leave the file unchanged.
    """
    with open_checkpoint(path, task) as checkpoint:
        checkpoint.load_chunks(store)
        initial_fingerprints = _compute_fingerprints(task)
        replay = Replay(task, store)
        if checkpoint.version == 1:
            edited_labels = list(initial_fingerprints)
            _validate_version_1(checkpoint, replay)
        else:
            edited_labels = _validate_functions(checkpoint, replay, initial_fingerprints, accept_edit)
        retry_failures = bool(edited_labels) or replay.has_transient_failure()
        with checkpoint.begin_transaction():
            checkpoint.migrate_schema()
            checkpoint.delete_digests(edited_labels)
            _store_fingerprints(checkpoint, initial_fingerprints)
            if retry_failures:
                checkpoint.mark_failures_for_retry()
                store.discard_failures()
        try:
            yield checkpoint
        finally:
            # Changes that the functions made to captured values, such as filling a cache, must not count as edits.
            final_fingerprints = _compute_fingerprints(task)
            with checkpoint.begin_transaction():
                _store_fingerprints(checkpoint, final_fingerprints)


def _label_functions(task: ReplicateTask) -> dict[str, Callable[..., object]]:
    return {"generate": task.generate} | {f"estimator {name!r}": function for name, function in task.estimators.items()}


def _compute_fingerprints(task: ReplicateTask) -> Fingerprints:
    return {label: compute_fingerprint(function) for label, function in _label_functions(task).items()}


def _store_fingerprints(checkpoint: Checkpoint, fingerprints: Fingerprints) -> None:
    checkpoint.add_digests({label: fingerprint.values() for label, fingerprint in fingerprints.items()})


def _validate_version_1(checkpoint: Checkpoint, replay: Replay) -> None:
    """Validate a `checkpoint` of format version 1, which has no fingerprints, by rerunning its replicates."""
    if mismatch := replay.find_first_mismatch() or replay.audit_replicates():
        raise checkpoint.make_mismatch_error(mismatch)
    if replay.checked_count < (stored_count := replay.succeeded.any(axis=2).sum()):
        warnings.warn(
            f"The checkpoint {checkpoint.path} has format version 1, which does not record its functions. "
            f"{replay.checked_count:,} of its {stored_count:,} replicates were recomputed and match. "
            "If generate or an estimator was edited after it was written, delete the checkpoint.",
            stacklevel=5,
        )


def _validate_functions(
    checkpoint: Checkpoint, replay: Replay, initial_fingerprints: Fingerprints, accept_edit: str | None
) -> list[str]:
    """Return the labels of the functions that were edited but whose stored estimates, if any, remain valid."""
    generate_label, *estimator_labels = initial_fingerprints
    # An edit to a function that has never succeeded cannot make an estimate stale.
    if not (indices := checkpoint.list_successful_estimators(len(estimator_labels))):
        return list(initial_fingerprints)
    successful_labels = [generate_label, *(estimator_labels[index] for index in indices)]
    edits, token = _find_edits(checkpoint, replay, initial_fingerprints)
    reasons = [f"{label} has changed in {edits[label]}" for label in successful_labels if label in edits]
    is_accepted = accept_edit == token
    if mismatch := replay.find_first_mismatch() or (reasons and is_accepted and replay.audit_replicates()):
        raise checkpoint.make_mismatch_error("; ".join([*reasons, mismatch]))
    if reasons and not is_accepted:
        advice = f" If this edit cannot affect any stored estimate, pass accept_edit={token!r} to resume."
        raise checkpoint.make_mismatch_error("; ".join(reasons), advice)
    return list(edits)


def _find_edits(
    checkpoint: Checkpoint, replay: Replay, initial_fingerprints: Fingerprints
) -> tuple[dict[str, str], str]:
    """Return a description of each function's edit by label, and a token that identifies the current functions."""
    stored_digests = {label: checkpoint.read_digests(label) for label in initial_fingerprints}
    changed_labels = [
        label
        for label in initial_fingerprints
        if not stored_digests[label].issuperset(initial_fingerprints[label].values())
    ]
    if not changed_labels:
        return {}, ""
    # The first probe fills caches. A value that the second probe changes again is a counter or a log, not a setting.
    replay.run_probe()
    first_fingerprints = _compute_fingerprints(replay.task)
    replay.run_probe()
    second_fingerprints = _compute_fingerprints(replay.task)

    edits, token_hash = {}, hashlib.sha256()
    for label in changed_labels:
        # A merged digest may cover settings as well as a counter.
        volatile_paths = {
            path
            for path, digest in first_fingerprints[label].items()
            if second_fingerprints[label].get(path, digest) != digest and MERGED_SUFFIX not in path
        }
        stable_fingerprints = [
            _exclude_paths(fingerprints[label], volatile_paths, initial_fingerprints[label])
            for fingerprints in (initial_fingerprints, first_fingerprints)
        ]
        changed_paths = [
            [path for path, digest in fingerprint.items() if digest not in stored_digests[label]]
            for fingerprint in stable_fingerprints
        ]
        if all(changed_paths):
            location = "".join(changed_paths[0][0]).replace(":", " -> ").removeprefix(" -> ").removeprefix(".")
            edits[label] = f"{location!r:.200}" if location else "its code"
            token_hash.update(b"".join(stable_fingerprints[1].values()))
    return edits, token_hash.hexdigest()[:12]


def _exclude_paths(
    fingerprint: Fingerprint, volatile_paths: set[AccessPath], initial_fingerprint: Fingerprint
) -> Fingerprint:
    """Return `fingerprint` without `volatile_paths` and their descendants.

    A descendant that is an attribute or has a string key is retained if it is in `initial_fingerprint`, since it may be
    a setting.
    """

    def is_excluded(path: AccessPath) -> bool:
        is_named = path in initial_fingerprint and "".join(path[-1:]).startswith(("['", "."))
        return any(path[:length] in volatile_paths for length in range(len(path) * is_named, len(path) + 1))

    return {path: digest for path, digest in fingerprint.items() if not is_excluded(path)}
