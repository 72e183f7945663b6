#pragma once

#include <string>

#include "longcop/math/types.hpp"

namespace longcop {

/// The prior distribution of one parameter, with a smooth map from the real line onto its support. Samplers use the
/// unconstrained coordinate, so they never reach a boundary.
class Prior {
 public:
  enum class Family { kNormal, kLogistic, kStudent, kLogNormal, kGamma, kInverseGamma, kBeta };

  static Prior normal(double mean, double sd) { return {Family::kNormal, mean, sd}; }
  static Prior logistic(double location, double scale) { return {Family::kLogistic, location, scale}; }
  static Prior half_t(double df, double scale) { return {Family::kStudent, df, scale, 0}; }
  static Prior log_normal(double mean_log, double sd_log) { return {Family::kLogNormal, mean_log, sd_log, 0}; }
  static Prior gamma(double shape, double rate) { return {Family::kGamma, shape, rate, 0}; }
  static Prior inverse_gamma(double shape, double scale) { return {Family::kInverseGamma, shape, scale, 0}; }
  static Prior beta(double a, double b, double lower_bound, double upper_bound) {
    return {Family::kBeta, a, b, lower_bound, upper_bound};
  }
  /// Returns the normal distribution whose central 95% interval is (lower_limit, upper_limit).
  static Prior normal_from_interval(double lower_limit, double upper_limit) {
    return normal((lower_limit + upper_limit) / 2, (upper_limit - lower_limit) / (2 * 1.96));
  }
  /// Returns the distribution of atanh(r), where r is uniform on (-1, 1).
  static Prior atanh_of_uniform() { return logistic(0, 0.5); }

  Family family() const { return family_; }
  /// The distribution's parameters, in the order of the factory functions' arguments.
  double first_parameter() const { return first_parameter_; }
  double second_parameter() const { return second_parameter_; }

  /// Returns this prior truncated to (lower_bound, upper_bound). Throws `ModelError`, naming the parameter `name`, if
  /// the resulting support is empty.
  Prior truncate(double lower_bound, double upper_bound, const std::string& name) const;

  struct Point {
    double value, derivative;
    /// The log-density of the coordinate, including the Jacobian and up to a constant, and its derivative.
    double log_density, log_density_derivative;
  };
  Point evaluate(double coordinate) const;
  /// Returns the coordinate of `value`. A value on or outside a bound is first moved into the interior of the support.
  double to_coordinate(double value) const;

 private:
  Prior(Family family, double a, double b, double lower_bound = -kInfinity, double upper_bound = kInfinity)
      : family_(family),
        first_parameter_(a),
        second_parameter_(b),
        support_lower_(lower_bound),
        support_upper_(upper_bound),
        lower_(lower_bound),
        upper_(upper_bound) {}

  Family family_;
  double first_parameter_, second_parameter_;
  double support_lower_, support_upper_;  // The support before truncation.
  double lower_, upper_;                  // The support after truncation. `upper_` is finite only if `lower_` is.
};

}  // namespace longcop
