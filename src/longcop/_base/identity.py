"""The hook through which a study's checkpoint recognises longcop's objects."""

from typing import Any


class Identifiable:
    """An object whose fingerprint must not depend on its private attributes."""

    __slots__ = ()

    def _get_identity(self) -> dict[str, Any]:
        """Return the specification and data that determine this object's behaviour, without caches or thread counts.

        Checkpoints store digests of the keys, so changing a key invalidates them.
        """
        raise NotImplementedError
