"""Converts the contents of a file of an earlier format version to the current one."""

from typing import Any

import numpy as np


def migrate_from_version_1(contents: dict[str, Any]) -> dict[str, Any]:
    """Return `contents` with the fields that version 2 introduced, set to values that preserve the result's numbers."""
    migrated = {**contents, "formula_version": 1}
    if "run" in contents:
        # Version 1 counted the divergent draws without recording which they were.
        migrated["run"] = {**contents["run"], "divergent_draws": np.empty(0, np.intp)}
    if contents.get("kind") == "bootstrap":
        migrated |= {"dof": None, "coefficients": []}
    if "margins" in contents:
        migrated["margins"] = list(map(migrate_from_version_1, contents["margins"]))
    return migrated
