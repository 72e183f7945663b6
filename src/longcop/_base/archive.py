"""The file format of saved results: an uncompressed ZIP of a JSON document and its arrays, with a checksum."""

import hashlib
import io
import json
import os
import zipfile
from typing import Any, BinaryIO

import numpy as np

from longcop._base.atomic_write import PathLike, to_path, write_atomically
from longcop._base.exceptions import DataError

FORMAT, VERSION = "longcop-saved-result", 2
DOCUMENT_NAME = "result.json"
_CHECKSUM_LENGTH = 64
"""The length of the hexadecimal SHA-256 digest, which is stored as the ZIP comment."""
_READ_BLOCK_BYTES = 1 << 20
_ZIP_SIGNATURE = b"PK\x03\x04"


def write_archive(path: PathLike, contents: dict[str, Any]) -> None:
    """Write `contents`, a dict of JSON values and NumPy arrays, to `path` atomically."""
    arrays: dict[str, Any] = {}

    def encode_array(array: Any) -> dict[str, str]:
        arrays[name := f"{len(arrays)}.npy"] = array
        return {"$array": name}

    document = json.dumps({"format": FORMAT, "version": VERSION, **contents}, default=encode_array, allow_nan=False)
    with write_atomically(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = bytes(_CHECKSUM_LENGTH)
            # A bare ZipInfo has no date, so one result always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(DOCUMENT_NAME), document)
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
        file.write(_compute_checksum(file))


def read_archive(path: PathLike) -> dict[str, Any]:
    """Return the contents that `write_archive` wrote to `path`. Raise a DataError if the file is invalid."""
    file_name = os.fspath(to_path(path))
    with to_path(path).open("rb") as file:
        if file.read(len(_ZIP_SIGNATURE)) != _ZIP_SIGNATURE:
            raise DataError(f"{file_name} is not a saved longcop result.")
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_contents(archive, file, file_name)
        except DataError:
            raise
        except Exception as error:  # zipfile, json and NumPy raise many exception types for corrupt input.
            raise DataError(f"{file_name} is truncated or damaged: {error}.") from None


def _read_contents(archive: zipfile.ZipFile, file: BinaryIO, file_name: str) -> dict[str, Any]:
    if DOCUMENT_NAME not in archive.namelist():
        raise DataError(f"{file_name} is not a saved longcop result.")
    checksum_error = DataError(
        f"{file_name} has been altered or damaged since it was saved: its checksum does not match."
    )
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise checksum_error
    document = archive.read(DOCUMENT_NAME)
    header = json.loads(document)
    if header["format"] != FORMAT:
        raise DataError(f"{file_name} is not a saved longcop result.")
    if header["version"] > VERSION:
        raise DataError(
            f"{file_name} has format version {header['version']}, from a newer longcop. This release reads "
            f"versions up to {VERSION}. Upgrade longcop."
        )
    if _compute_checksum(file) != file.read():
        raise checksum_error
    unread_members = set(archive.namelist())

    def decode_array(value: dict[str, Any]) -> Any:
        if not isinstance(value.get("$array"), str):
            return value
        unread_members.remove(value["$array"])  # Repeated references to one array could exhaust memory.
        with archive.open(value["$array"]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    return dict(json.loads(document, object_hook=decode_array))


def _compute_checksum(file: BinaryIO) -> bytes:
    """Return the SHA-256 of the bytes before the ZIP comment, and leave `file` positioned at the comment."""
    remaining_bytes, digest = file.seek(-_CHECKSUM_LENGTH, io.SEEK_END), hashlib.sha256()
    file.seek(0)
    while block := file.read(min(remaining_bytes, _READ_BLOCK_BYTES)):
        digest.update(block)
        remaining_bytes -= len(block)
    return digest.hexdigest().encode()
