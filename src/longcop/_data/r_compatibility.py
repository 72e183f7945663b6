"""Rejects data on which a formula would silently have a different meaning than in R."""

from collections.abc import Iterator, Sequence

import numpy as np

from longcop._base.exceptions import DataError
from longcop._data.expression import Call, Expression, Node, NumericConversion
from longcop._data.frame import Frame
from longcop._data.panel import Panel


def check_r_compatibility(frame: Frame, panel: Panel, expressions: Sequence[Expression]) -> None:
    """Raise a DataError if R could evaluate one of `expressions` differently on `frame`.

    R evaluates expressions before it drops incomplete rows, and resolves a name to a column before a constant.
    """
    for expression in expressions:
        if expression.uses_pi and "pi" in frame:
            raise DataError(
                f"In {expression.text}, pi could be the constant or the column. Write np.pi for one, or `pi` for the "
                "other."
            )
        if not panel.n_dropped or expression.text in frame:
            continue
        for name in expression.conditional_columns:
            missing_masks = [frame[other_name].find_missing() for other_name in panel.columns if other_name != name]
            if dropped_count := np.count_nonzero(frame[name].find_missing() & ~np.logical_or.reduce(missing_masks)):
                raise DataError(
                    f"{name!r} is missing in {dropped_count:,} rows, in which R may still give {expression.text} "
                    "a value. Compute the term as a column, or drop those rows first."
                )
        for node in _iterate_nodes(expression.root):
            if not (isinstance(node, NumericConversion) and node.source_type == "factor"):
                continue
            if len(frame[node.name].labels.levels) > len(panel.columns[node.name].labels.levels):
                raise DataError(
                    f"{expression.text} numbers the levels of {node.name!r}, but some have no complete row. "
                    "Compute the numbers as a column."
                )


def _iterate_nodes(node: Node) -> Iterator[Node]:
    yield node
    for argument in node.arguments if isinstance(node, Call) else ():
        yield from _iterate_nodes(argument)
