#include "longcop/panel/grouping_factor.hpp"

#include "longcop/runtime/exceptions.hpp"

namespace longcop::panel {

GroupingFactor::GroupingFactor(Index series_count, const IndexMap& codes) : series_count_(series_count), codes_(codes) {
  if (is_identity()) return;
  if (codes.size() != series_count || !is_in_range(codes, series_count)) {
    throw DataError(format_message("A grouping factor needs a code from 0 to ", series_count - 1, " for each of the ",
                                   series_count, " series."));
  }
  members_ = panel::order_rows(codes);
  if (level_count() != codes.maxCoeff() + 1)
    throw DataError(format_message("A grouping factor has a level with no series: level_count is ", level_count(),
                                   ", but the maximum code is ", codes.maxCoeff(), "."));
}

RowOrder GroupingFactor::order_rows(const IndexMap& series_offsets) const {
  RowOrder order{IndexVector(series_offsets[series_count_]), IndexVector::Zero(level_count() + 1)};
  Index position = 0;
  for_each_series([&](Index series_level, Index series) {
    for (Index row = series_offsets[series]; row < series_offsets[series + 1]; ++row) order.rows[position++] = row;
    order.offsets[series_level + 1] = position;
  });
  return order;
}

Vector GroupingFactor::draw_series_weights(Rng& rng) const {
  Vector counts(level_count());
  fill_resample_counts(rng, as_span(counts));
  if (is_identity()) return counts;
  return counts(codes_);
}

}  // namespace longcop::panel
