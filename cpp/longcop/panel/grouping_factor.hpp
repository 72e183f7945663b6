#pragma once

#include "longcop/panel/row_order.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::panel {

/// A partition of the series into levels: the grouping factor of a random term, or the clusters that a sandwich
/// estimator and a bootstrap treat as independent. The identity, with one level per series, stores no array.
class GroupingFactor {
 public:
  /// @param series_count The number of series.
  /// @param codes Each series' level, using every value from 0 to the maximum; or empty for the identity.
  /// @throws DataError If `codes` has another length or skips a level.
  explicit GroupingFactor(Index series_count, const IndexMap& codes = {nullptr, 0});

  bool is_identity() const { return codes_.size() == 0; }
  Index series_count() const { return series_count_; }
  Index level_count() const { return is_identity() ? series_count_ : members_.offsets.size() - 1; }
  Index level(Index series) const { return is_identity() ? series : codes_[series]; }

  /// Calls `body(level, series)` for every series, in order of level.
  template <class Body>
  void for_each_series(const Body& body) const {
    for (Index i = 0; i < series_count_; ++i) {
      const Index series = is_identity() ? i : members_.rows[i];
      body(level(series), series);
    }
  }

  /// Sorts rows by level, so that each level's rows are consecutive.
  /// @param series_offsets The row at which each series begins, followed by the row count.
  RowOrder order_rows(const IndexMap& series_offsets) const;

  /// Resamples the levels with replacement, and returns how many times each series was drawn.
  Vector draw_series_weights(Rng& rng) const;

 private:
  Index series_count_;
  IndexVector codes_;
  RowOrder members_;
};

}  // namespace longcop::panel
