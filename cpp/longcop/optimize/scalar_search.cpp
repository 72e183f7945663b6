#include "longcop/optimize/scalar_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include <boost/math/tools/toms748_solve.hpp>

namespace longcop {
namespace {

/// The factor by which the step grows until the maximum is bracketed.
constexpr double kBracketGrowthFactor = 1.6;
/// If a parabolic step is rejected, the step is this fraction of the wider side of the bracket. The second applies when
/// the best point is on a bound.
constexpr double kGoldenSectionFraction = 0.38, kBoundaryFraction = 0.02;
/// The iteration limit of the root finder.
constexpr std::uintmax_t kMaxRootIterations = 200;

/// Returns the abscissa of the maximum of the parabola through `points`, or NaN if it has no maximum.
double compute_parabola_vertex(const std::array<ScalarPoint, 3>& points) {
  const double derivative = (points[1].value - points[0].value) / (points[1].x - points[0].x);
  const double curvature =
      ((points[2].value - points[0].value) / (points[2].x - points[0].x) - derivative) / (points[2].x - points[1].x);
  return curvature < 0 ? (points[0].x + points[1].x - derivative / curvature) / 2
                       : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

ScalarPoint find_local_maximum(const std::function<double(double)>& function, double initial_x, double step,
                               double lower_bound, double upper_bound, double tolerance) {
  constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  initial_x = std::clamp(initial_x, lower_bound, upper_bound);
  std::array<ScalarPoint, 3> best_points{
      {{initial_x, function(initial_x)}, {initial_x, -kUnbounded}, {initial_x, -kUnbounded}}};
  // The nearest points on each side whose values do not exceed the best.
  double bracket_left = -kUnbounded, bracket_right = kUnbounded;
  const auto evaluate_point = [&](double x) {
    ScalarPoint point{x, function(x)};
    if (point.value > best_points[0].value) {
      (x > best_points[0].x ? bracket_left : bracket_right) = best_points[0].x;
    } else {
      (x > best_points[0].x ? bracket_right : bracket_left) = x;
    }
    for (ScalarPoint& ranked_point : best_points) {
      if (point.value > ranked_point.value) std::swap(point, ranked_point);
    }
  };

  for (;; step *= kBracketGrowthFactor) {
    const double x = best_points[0].x;
    if (bracket_right == kUnbounded && x < upper_bound) {
      evaluate_point(std::min(x + step, upper_bound));
    } else if (bracket_left == -kUnbounded && x > lower_bound) {
      evaluate_point(std::max(x - step, lower_bound));
    } else {
      break;
    }
  }

  for (double last_step = kUnbounded, second_last_step = kUnbounded;;) {
    const double x = best_points[0].x, left_width = x - std::max(bracket_left, lower_bound),
                 right_width = std::min(bracket_right, upper_bound) - x;
    if (std::max(left_width, right_width) < 2 * tolerance) break;
    double trial_step = compute_parabola_vertex(best_points) - x;
    // The vertex of a parabola through distant points can match x by coincidence, so the second-best point must also be
    // close.
    if (std::abs(trial_step) < tolerance && std::abs(best_points[1].x - x) < std::sqrt(tolerance)) break;
    if (!(trial_step > -left_width && trial_step < right_width && std::abs(trial_step) < second_last_step / 2)) {
      trial_step = (left_width == 0 || right_width == 0 ? kBoundaryFraction : kGoldenSectionFraction) *
                   (right_width > left_width ? right_width : -left_width);
    }
    if (std::abs(trial_step) < tolerance) trial_step = right_width > left_width ? tolerance : -tolerance;
    second_last_step = std::exchange(last_step, std::abs(trial_step));
    evaluate_point(x + trial_step);
  }
  return best_points[0];
}

double find_increasing_root(const std::function<double(double)>& function, double lower_bound, double upper_bound) {
  std::uintmax_t iterations = kMaxRootIterations;
  const auto [bracket_left, bracket_right] = boost::math::tools::toms748_solve(
      function, lower_bound, upper_bound, boost::math::tools::eps_tolerance<double>(), iterations);
  return (bracket_left + bracket_right) / 2;
}

}  // namespace longcop
