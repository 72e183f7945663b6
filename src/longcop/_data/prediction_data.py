"""Matches the rows to predict with the subjects of a fit."""

import warnings
from contextlib import AbstractContextManager

import numpy as np

from longcop._base.aliases import IndexArray
from longcop._base.exceptions import DataError, LabelWarning
from longcop._base.messages import Option, Private
from longcop._data.frame import Frame
from longcop._data.panel import Panel, annotate_row_errors


def annotate_new_row_errors(frame: Frame) -> AbstractContextManager[None]:
    return annotate_row_errors(lambda row: f"Row {frame.index[row]} of the new data")


def find_subject_indices(
    panel: Panel, frame: Frame, population: bool, distinguish_new_subjects: bool = False
) -> IndexArray:
    """Return the index in `panel.subjects` of the subject of each row of `frame`.

    New subjects get the index `len(panel.subjects)`, as does every row if `population` is true. If
    `distinguish_new_subjects` is true, each new subject instead gets a distinct index above that.
    """
    name, fitted_ids = str(panel.subjects.name), panel.subjects
    if population:
        return np.full(len(frame.index), len(fitted_ids))
    if name not in frame:
        remedy = (
            t"Any id that is not in the fitted data denotes a new subject"
            if distinguish_new_subjects
            else t"For population-level predictions, pass {Option('population', True)}"
        )
        raise DataError(t"The new data have no column {name!r}. {remedy}.")
    ids = frame.require_complete([name])[name].labels
    indices = fitted_ids.get_indexer(ids.levels)
    is_type_different = ids.levels.inferred_type != fitted_ids.inferred_type
    if (indices < 0).any() and (is_type_different or fitted_ids.inferred_type == "string"):
        fitted_by_normalized_id = {_normalize_id(fitted_id): fitted_id for fitted_id in fitted_ids.tolist()}
        for new_id in ids.levels[indices < 0].tolist():
            if (fitted_id := fitted_by_normalized_id.get(_normalize_id(new_id))) is None:
                continue
            spellings = Private(
                f"{new_id!r} in the new data but {fitted_id!r} in the fit",
                "spelt differently in the new data and in the fit",
            )
            if is_type_different:
                raise DataError(t"{name} is {spellings}. Give it the same type.")
            warning = LabelWarning(t"{name} is {spellings}. If they are one subject, spell it as the fit does.")
            warnings.warn(warning, stacklevel=4)
            break
    return np.where(indices < 0, len(fitted_ids) + distinguish_new_subjects * np.cumsum(indices < 0), indices)[
        ids.codes
    ]


def _normalize_id(subject: object) -> str:
    """Return the id `subject` as text without case, padding, leading zeros or a `.0` from conversion to float."""
    return str(subject).strip().removesuffix(".0").lstrip("0").casefold()
