#pragma once

#include <string>
#include <vector>

#include "longcop/math/types.hpp"

namespace longcop::covariance {

/// Scales each row's error by a ratio of standard deviations. Rows with the same covariate value form a group and
/// share a ratio, so the evaluators index an array by group and make no virtual call per row.
///
/// The parameters are unbounded, and all ratios are 1 where they are 0.
class VarianceFunction {
 public:
  virtual ~VarianceFunction() = default;

  virtual Index parameter_count() const = 0;
  /// Returns a description of parameter `i`, for messages.
  virtual std::string describe_parameter(Index i) const = 0;
  /// Returns each group's ratio of standard deviations.
  virtual Vector compute_ratios(const VectorView& parameters) const = 0;
  /// The inverse of `compute_ratios`. It fills `parameters`.
  virtual void invert_ratios(const Vector& ratios, VectorRef parameters) const = 0;
  /// Returns the derivative of each group's log ratio with respect to parameter `i`.
  virtual Vector differentiate_log_ratios(const VectorView& parameters, Index i) const = 0;
  /// Fills `gradient`, with respect to the parameters, from the gradient with respect to the log ratios.
  virtual void apply_chain_rule(const VectorView& parameters, const Vector& log_ratio_gradient,
                                VectorRef gradient) const = 0;
};

/// A free ratio for each group but the first, whose ratio is 1. The parameters are the log ratios.
class RatioPerGroup final : public VarianceFunction {
 public:
  /// @param levels The groups' names, or empty for a single group.
  explicit RatioPerGroup(std::vector<std::string> levels) : levels_(std::move(levels)) {}

  Index parameter_count() const override { return levels_.empty() ? 0 : std::ssize(levels_) - 1; }
  std::string describe_parameter(Index i) const override { return "the log variance ratio of level " + levels_[i + 1]; }
  Vector compute_ratios(const VectorView& parameters) const override {
    Vector ratios = Vector::Ones(parameter_count() + 1);
    ratios.tail(parameter_count()) = parameters.array().exp();
    return ratios;
  }
  void invert_ratios(const Vector& ratios, VectorRef parameters) const override {
    parameters = ratios.tail(parameter_count()).array().log();
  }
  Vector differentiate_log_ratios(const VectorView&, Index i) const override {
    return Vector::Unit(parameter_count() + 1, i + 1);
  }
  void apply_chain_rule(const VectorView&, const Vector& log_ratio_gradient, VectorRef gradient) const override {
    gradient = log_ratio_gradient.tail(parameter_count());
  }

 private:
  std::vector<std::string> levels_;
};

}  // namespace longcop::covariance
