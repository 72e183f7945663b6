"""Reads a saved result. `docs/saving.md` specifies the format."""

import os
from typing import Any

# The registry searches only the models' packages. Importing these modules registers the other kinds of result.
import longcop._inference.bootstrap
import longcop._studies.result  # noqa: F401
from longcop._base.archive import read_archive
from longcop._base.atomic_write import PathLike
from longcop._base.exceptions import DataError, ModelError
from longcop._base.records import RawRecord
from longcop._base.result import decode_result
from longcop._io.migration import migrate_from_version_1


def load(path: PathLike) -> Any:
    """Load a result that `Result.save` wrote, without executing any code from the file.

    Parameters
    ----------
    path : str or path-like
        The saved file, from this or an earlier release.

    Returns
    -------
    Result
        A result of the same class as the saved one. A loaded study cannot recompute its replicates.

    Raises
    ------
    DataError
        If the file is not a saved result, is truncated or altered, or has a newer format version.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import longcop as lc
    >>> fit = lc.MixedModel("log(bili) ~ years + (1 | id)").fit(lc.datasets.pbcseq())
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     fit.save(Path(directory, "fit.longcop"))
    ...     loaded = lc.load(Path(directory, "fit.longcop"))
    >>> loaded.params.equals(fit.params)
    True
    """
    contents = read_archive(path)
    try:
        return decode_result(RawRecord(migrate_from_version_1(contents) if contents["version"] == 1 else contents))
    except Exception as error:  # A file with a valid checksum can still have arbitrary contents.
        reason = error if isinstance(error, DataError | ModelError) else repr(error)
        raise DataError(f"{os.fspath(path)} does not hold a valid result: {str(reason).rstrip('.')}.") from None
