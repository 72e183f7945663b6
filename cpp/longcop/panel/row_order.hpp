#pragma once

#include "longcop/math/types.hpp"

namespace longcop::panel {

/// Rows sorted into consecutive groups.
struct RowOrder {
  /// The original index of each sorted row.
  IndexVector rows;
  /// The position in `rows` at which each group begins, followed by the row count.
  IndexVector offsets;
};

/// Sorts rows by group and then by time. The sort is stable, and a group with no rows is omitted.
/// @param groups Each row's group. A row with a negative value is omitted.
/// @param time Each row's time, or empty to sort by group only.
RowOrder order_rows(const IndexMap& groups, const VectorMap& time = {nullptr, 0});

}  // namespace longcop::panel
