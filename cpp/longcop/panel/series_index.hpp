#pragma once

#include "longcop/math/types.hpp"

namespace longcop::panel {

/// The series: the blocks of the covariance matrix, within which rows are in time order. Series i has the rows
/// offsets[i] to offsets[i + 1]. A series is a subject's rows; `GroupingFactor` groups series into larger units.
struct SeriesIndex {
  VectorMap time;
  IndexMap offsets;

  Index series_count() const { return offsets.size() - 1; }
  Index visit_count(Index subject) const { return offsets[subject + 1] - offsets[subject]; }
  Index compute_max_visit_count() const;
  /// Whether `offsets` partitions `row_count` rows into nonempty series, and `time` is empty or has that length.
  bool is_valid(Index row_count) const;
  /// The series of each row.
  IndexVector list_row_series() const;

  /// Calls `body(row, gap)` for every row except each subject's first, where `gap` is the time since the previous row.
  template <class Body>
  void for_each_gap(const Body& body) const {
    for (Index i = 0; i < series_count(); ++i) {
      for (Index row = offsets[i] + 1; row < offsets[i + 1]; ++row) body(row, time[row] - time[row - 1]);
    }
  }
};

}  // namespace longcop::panel
