#include "longcop/panel/series_index.hpp"

#include <algorithm>
#include <functional>

namespace longcop::panel {

Index SeriesIndex::compute_max_visit_count() const {
  return (offsets.tail(series_count()) - offsets.head(series_count())).maxCoeff();
}

bool SeriesIndex::is_valid(Index row_count) const {
  return offsets.size() > 1 && offsets[0] == 0 && offsets[series_count()] == row_count &&
         std::ranges::adjacent_find(offsets, std::greater_equal()) == offsets.end() &&
         (time.size() == 0 || time.size() == row_count);
}

IndexVector SeriesIndex::list_row_series() const {
  IndexVector series(offsets[series_count()]);
  for (Index i = 0; i < series_count(); ++i) std::fill_n(series.data() + offsets[i], visit_count(i), i);
  return series;
}

}  // namespace longcop::panel
