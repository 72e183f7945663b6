#include "longcop/panel/row_order.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "longcop/runtime/exceptions.hpp"

namespace longcop::panel {

RowOrder order_rows(const IndexMap& groups, const VectorMap& time) {
  const Index row_count = groups.size(), group_count = row_count > 0 ? groups.maxCoeff() + 1 : 0;
  if (time.size() != 0 && time.size() != row_count)
    throw DataError(
        format_message("time has length ", time.size(), "; expected ", row_count, ", the length of groups."));
  std::vector<Index> next_positions(std::max<Index>(group_count, 0) + 1);
  for (Index group : groups) {
    if (group >= 0) ++next_positions[group + 1];
  }
  std::partial_sum(next_positions.begin(), next_positions.end(), next_positions.begin());
  std::vector<Index> offsets;
  std::ranges::unique_copy(next_positions, std::back_inserter(offsets));

  IndexVector rows(next_positions.back());
  for (Index row = 0; row < row_count; ++row) {
    if (groups[row] >= 0) rows[next_positions[groups[row]]++] = row;
  }
  std::vector<std::pair<double, Index>> timed_rows;
  for (std::size_t i = 1; time.size() > 0 && i < offsets.size(); ++i) {
    const std::span group_rows(rows.data() + offsets[i - 1], rows.data() + offsets[i]);
    if (std::ranges::is_sorted(group_rows, {}, [&](Index row) { return time[row]; })) continue;
    timed_rows.clear();
    for (Index row : group_rows) timed_rows.emplace_back(time[row], row);
    std::ranges::sort(timed_rows);
    std::ranges::transform(timed_rows, group_rows.begin(), &std::pair<double, Index>::second);
  }
  return {std::move(rows), IndexMap(offsets.data(), std::ssize(offsets))};
}

}  // namespace longcop::panel
