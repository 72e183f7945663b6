#include "longcop/prior/prior.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/runtime/exceptions.hpp"

namespace longcop {

Prior Prior::truncate(double lower_bound, double upper_bound, const std::string& name) const {
  Prior truncated = *this;
  truncated.lower_ = std::max(lower_, lower_bound);
  truncated.upper_ = std::min(upper_, upper_bound);
  if (truncated.lower_ < truncated.upper_) return truncated;
  throw ModelError(format_message("The prior for ", name, " lies outside that parameter's range, ", lower_bound, " to ",
                                  upper_bound, "."));
}

Prior::Point Prior::evaluate(double coordinate) const {
  // The distances to the two bounds are computed separately, because the value itself can round to a bound.
  double lower_distance = kInfinity, upper_distance = kInfinity;
  Point point{coordinate, 1, 0, 0};
  if (upper_ < kInfinity) {
    const double width = upper_ - lower_;
    lower_distance = width / (1 + std::exp(-coordinate));
    upper_distance = width / (1 + std::exp(coordinate));
    const double derivative = lower_distance * (upper_distance / width);
    point = {coordinate < 0 ? lower_ + lower_distance : upper_ - upper_distance, derivative, std::log(derivative),
             (upper_distance - lower_distance) / width};
  } else if (lower_ > -kInfinity) {
    lower_distance = std::exp(coordinate);
    point = {lower_ + lower_distance, lower_distance, coordinate, 1};
  }

  const double x = point.value, a = first_parameter_, b = second_parameter_;
  const auto add_log_density = [&](double log_density, double derivative) {
    point.log_density += log_density;
    point.log_density_derivative += derivative * point.derivative;
  };
  switch (family_) {
    case Family::kNormal:
      add_log_density(-std::pow((x - a) / b, 2) / 2, (a - x) / b / b);
      break;
    case Family::kLogistic: {
      const double distance = std::abs(x - a) / b, tail = std::exp(-distance);
      add_log_density(-distance - 2 * std::log1p(tail), std::copysign((1 - tail) / (1 + tail) / b, a - x));
      break;
    }
    case Family::kStudent: {
      const double z = x / b;
      add_log_density(-(a + 1) / 2 * std::log1p(z * z / a), -(a + 1) * z / (a + z * z) / b);
      break;
    }
    case Family::kLogNormal: {
      const double log_x = std::log(x), z = (log_x - a) / b;
      add_log_density(-log_x - z * z / 2, -(1 + z / b) / x);
      break;
    }
    case Family::kGamma:
      add_log_density((a - 1) * std::log(x) - b * x, (a - 1) / x - b);
      break;
    case Family::kInverseGamma:
      add_log_density(-(a + 1) * std::log(x) - b / x, (b / x - a - 1) / x);
      break;
    case Family::kBeta:
      lower_distance += lower_ - support_lower_;
      upper_distance += support_upper_ - upper_;
      add_log_density((a - 1) * std::log(lower_distance) + (b - 1) * std::log(upper_distance),
                      (a - 1) / lower_distance - (b - 1) / upper_distance);
      break;
  }
  return point;
}

double Prior::to_coordinate(double value) const {
  // A value outside a half-line is moved inside by the bound's magnitude, at least the minimum, over the divisor.
  constexpr double kMinBoundMagnitude = 1e-3, kBoundOffsetDivisor = 10;
  // A value outside a finite interval is moved to one of these fractions of the interval.
  constexpr double kLowerFraction = 0.05, kUpperFraction = 0.95;
  if (lower_ == -kInfinity) return value;
  const double width = upper_ - lower_;
  if (width == kInfinity)
    return std::log(value > lower_ ? value - lower_
                                   : std::max(std::abs(lower_), kMinBoundMagnitude) / kBoundOffsetDivisor);
  const double fraction = (value - lower_) / width, interior_fraction = fraction <= 0   ? kLowerFraction
                                                                        : fraction >= 1 ? kUpperFraction
                                                                                        : fraction;
  return std::log(interior_fraction / (1 - interior_fraction));
}

}  // namespace longcop
