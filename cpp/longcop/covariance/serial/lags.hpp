#pragma once

#include <cmath>
#include <string>

#include "longcop/panel/series_index.hpp"

namespace longcop::serial {

using panel::SeriesIndex;

/// Summary statistics of the positive lags. All are 1 if no subject has two distinct times.
struct LagSummary {
  double min_gap, fifth_percentile_gap, median_gap, max_lag;
};
LagSummary summarise_lags(const SeriesIndex& schedule);

/// Summary statistics of the times since an origin. `min_elapsed` ignores zeros. All are 1 if no time is positive.
struct ElapsedTimeSummary {
  double min_elapsed, mean_elapsed, max_elapsed;
};
/// Throws a `RowError` if a time in `schedule` precedes `origin`.
ElapsedTimeSummary summarise_elapsed_times(const SeriesIndex& schedule, double origin);
std::string format_origin_error(double time, double origin);

inline bool is_integer(double steps) { return std::abs(steps - std::rint(steps)) <= 1e-8 * std::abs(std::rint(steps)); }

/// Returns the greatest common divisor of the lags. Throws a `RowError` unless they are integers.
double find_integer_step(const SeriesIndex& schedule, const char* structure_name);

}  // namespace longcop::serial
