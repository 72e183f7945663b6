#pragma once

#include <functional>

namespace longcop {

struct ScalarPoint {
  double x, value;
};

/// Returns the local maximum in [lower_bound, upper_bound] that is reached by ascending from `initial_x`, to within
/// about `tolerance`. `step` is the expected distance to it. Parabolic interpolation starts from the first three
/// points, so the search is twice as fast as Brent's method if `initial_x` is close. Otherwise the bracket expands as
/// far as necessary. A maximum on a bound is returned exactly.
ScalarPoint find_local_maximum(const std::function<double(double)>& function, double initial_x, double step,
                               double lower_bound, double upper_bound, double tolerance);

/// Returns the root of an increasing `function` in [lower_bound, upper_bound], to full precision.
double find_increasing_root(const std::function<double(double)>& function, double lower_bound, double upper_bound);

}  // namespace longcop
