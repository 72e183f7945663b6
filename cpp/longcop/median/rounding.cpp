#include "longcop/median/rounding.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <boost/sort/pdqsort/pdqsort.hpp>

namespace longcop::median {

double detect_resolution(const VectorView& recorded) {
  // The relative difference within which two values are tied.
  constexpr double kTieTolerance = 1e-12;
  std::vector<double> values(recorded.begin(), recorded.end());
  boost::sort::pdqsort_branchless(values.begin(), values.end());
  // Each gap between adjacent distinct values is weighted by the smaller of the two values' frequencies.
  std::vector<std::pair<double, Index>> gaps;
  Index run_length = 1, total_weight = 0;
  const auto finish_run = [&] {
    if (!gaps.empty()) total_weight += gaps.back().second = std::min(gaps.back().second, run_length);
  };
  for (std::size_t i = 1; i < values.size(); ++i, ++run_length) {
    // Adjacent values that differ only by floating-point error are treated as equal.
    if (values[i] - values[i - 1] <= kTieTolerance * std::abs(values[i])) continue;
    finish_run();
    gaps.emplace_back(values[i] - values[i - 1], std::exchange(run_length, 0));
  }
  finish_run();
  if (gaps.empty() || gaps.size() + 1 == values.size()) return 0;

  // Use the weighted lower quartile of the gaps, rounded to ten significant digits. Sparse regions have gaps of several
  // steps, and a few values may have an extra digit.
  boost::sort::pdqsort(gaps.begin(), gaps.end());
  Index cumulative_weight = 0;
  const double step = std::ranges::find_if(gaps, [&](const auto& gap) {
                        return 4 * (cumulative_weight += gap.second) >= total_weight;
                      })->first;
  const double rounding_scale = std::pow(10.0, 9 - std::floor(std::log10(step)));
  return std::round(step * rounding_scale) / rounding_scale;
}

}  // namespace longcop::median
