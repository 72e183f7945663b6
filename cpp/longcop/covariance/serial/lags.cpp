#include "longcop/covariance/serial/lags.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "longcop/runtime/exceptions.hpp"

namespace longcop::serial {

LagSummary summarise_lags(const SeriesIndex& schedule) {
  std::vector<double> gaps;
  gaps.reserve(schedule.time.size());
  double min_gap = kInfinity, max_lag = 0;
  schedule.for_each_gap([&](Index, double gap) {
    if (gap > 0) min_gap = std::min(min_gap, gaps.emplace_back(gap));
  });
  if (gaps.empty()) return {1, 1, 1, 1};
  for (Index i = 0; i < schedule.series_count(); ++i) {
    max_lag = std::max(max_lag, schedule.time[schedule.offsets[i + 1] - 1] - schedule.time[schedule.offsets[i]]);
  }
  const auto fifth_percentile_gap = gaps.begin() + std::ssize(gaps) / 20, median = gaps.begin() + std::ssize(gaps) / 2;
  std::ranges::nth_element(gaps, median);
  std::nth_element(gaps.begin(), fifth_percentile_gap, median);
  return {min_gap, *fifth_percentile_gap, *median, max_lag};
}

ElapsedTimeSummary summarise_elapsed_times(const SeriesIndex& schedule, double origin) {
  Index earliest_row;
  if (const double time = schedule.time.minCoeff(&earliest_row); time < origin) {
    throw with_options(RowError(format_origin_error(time, origin), earliest_row), {{"origin"}});
  }
  const auto elapsed_times = schedule.time.array() - origin;
  if (elapsed_times.maxCoeff() == 0) return {1, 1, 1};
  return {(elapsed_times > 0).select(elapsed_times, kInfinity).minCoeff(), elapsed_times.mean(),
          elapsed_times.maxCoeff()};
}

std::string format_origin_error(double time, double origin) {
  return format_message("The time ", time, " comes before the process's origin, ", origin,
                        ". Give the structure an earlier origin=, or shift the times.");
}

double find_integer_step(const SeriesIndex& schedule, const char* structure_name) {
  std::int64_t step = 0;
  schedule.for_each_gap([&](Index row, double gap) {
    const double rounded_gap = std::rint(gap);
    if (!is_integer(gap) || rounded_gap > 0x1p52) {
      throw RowError(
          format_message("The '", structure_name, "' structure needs whole-number steps of time, but a visit comes ",
                         gap, " after the one before. Use the 'exponential' structure, or number the visits."),
          row);
    }
    if (step != 1) step = std::gcd(step, static_cast<std::int64_t>(rounded_gap));
  });
  return static_cast<double>(std::max<std::int64_t>(step, 1));
}

}  // namespace longcop::serial
