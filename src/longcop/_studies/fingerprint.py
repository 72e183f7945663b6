"""Hashes a function's code and every value that is reachable from it."""

import hashlib
from collections import ChainMap, deque
from collections.abc import Hashable, MutableMapping
from typing import Any

from longcop._studies.decomposition import SCALAR_TYPES, Decomposition, ModuleView, decompose

type AccessPath = tuple[str, ...]
type Fingerprint = dict[AccessPath, bytes]
"""A digest for each reachable value, which covers its path and its content but not its separately listed components."""
type Visited = MutableMapping[Hashable, tuple[bytes, object]]
"""Maps an object's identity to the hash of its first position, and to the object so that its id is not reused."""

MAX_COMPONENT_COUNT, MAX_PATH_LENGTH, MAX_PATH_COUNT = 100, 30, 10_000
"""Beyond these limits the components of a value share one digest, to keep a checkpoint small."""
MERGED_SUFFIX = "[...]"


def compute_fingerprint(root: object) -> Fingerprint:
    """Return the digests of `root` and its components, which are the same in any process with equal code and values.

    Each value has a separate digest, so that a counter can be distinguished from a setting in the same dict or object.
    """
    return _traverse_components(root, {})


def _traverse_components(root: object, visited: Visited) -> Fingerprint:
    """Fingerprint `root` breadth first, so that a shared value is listed under its shortest path."""
    fingerprint: Fingerprint = {}
    pending: deque[tuple[AccessPath, bytes, object]] = deque([((), b"", root)])
    while pending:
        path, position, value = pending.popleft()
        identity = _get_identity(value)
        if identity in visited:
            content, components = Decomposition(("reference", visited[identity][0]), {})
        else:
            if identity is not None:
                visited[identity] = position, value
            content, components = _decompose_canonically(value, visited)
            if not components and type(value) not in (list, dict, set):
                # Whether equal leaves are one object depends on caches and interning.
                visited.pop(identity, None)
        fingerprint[path] = _hash_literals(fingerprint.get(path), position, content, list(components))
        merged_path = None
        if path[-1:] == (MERGED_SUFFIX,):
            merged_path = path
        elif len(components) > MAX_COMPONENT_COUNT or len(path) >= MAX_PATH_LENGTH or len(fingerprint) > MAX_PATH_COUNT:
            merged_path = (*path, MERGED_SUFFIX)
        for suffix, component in components.items():
            pending.append((merged_path or (*path, suffix), _hash_literals(position, suffix), component))
    return fingerprint


def _hash_literals(*literals: object) -> bytes:
    return hashlib.sha256(ascii(literals).encode()).digest()


def _get_identity(value: object) -> Hashable:
    """Return the key of `value` in `Visited`, or None for a scalar, tuple or frozenset.

    Those cannot form a reference cycle by themselves, and the compiler may or may not intern them.
    """
    if type(value) is ModuleView:
        return value
    return None if type(value) in SCALAR_TYPES or type(value) in (tuple, frozenset) else id(value)


def _decompose_canonically(value: Any, visited: Visited) -> Decomposition:
    """Decompose `value`, sorting the items of a set or dict.

    The hash seed determines the order of a set, and of any dict that is built from one.
    """

    def describe_key(key: object) -> str:
        if type(key) in SCALAR_TYPES:
            return repr(key)
        return _hash_literals(_traverse_components(key, ChainMap({}, visited))).hex()

    value_type = type(value)
    if value_type in (set, frozenset):
        return Decomposition((value_type.__name__, sorted(map(describe_key, list(value)))), {})
    if value_type in (dict, frozendict):
        items = [(f"[{describe_key(key)}]", item) for key, item in list(value.items())]
        items.sort(key=lambda pair: pair[0])
        components = dict(items)
        # Keys that compare by identity may have equal descriptions.
        return Decomposition("dict", components) if len(components) == len(items) else decompose(items)
    if value_type in (list, tuple) and len(value) > MAX_COMPONENT_COUNT and set(map(type, value)) <= SCALAR_TYPES:
        return Decomposition(value, {})
    return decompose(value)
