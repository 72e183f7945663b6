#pragma once

#include <variant>
#include <vector>

#include "longcop/covariance/serial/parameter_prior.hpp"
#include "longcop/math/correlation.hpp"
#include "longcop/mixed/likelihood.hpp"
#include "longcop/prior/resolver.hpp"

namespace longcop::mixed {

/// Maps the sampler's unbounded coordinates to the covariance parameters. There is one coordinate for each quantity
/// that has a prior: the random effects' standard deviations and partial correlations, the nugget, phi, and each
/// group's error scale. A random term's effects are those of the model's orthogonal basis, unless the user specifies a
/// prior for one of its original effects.
class ParameterTransform {
 public:
  ParameterTransform(const CovarianceModel& model, PriorResolver& resolver);

  Index size() const { return std::ssize(entries_); }
  /// Returns the coordinates of an interior point near `estimate`.
  Vector make_start_near(const covariance::Parameters& estimate) const;

  /// Sets the current point to `coordinates`, and returns the prior's log-density there.
  double set_point(const Vector& coordinates);
  /// This function and the next three refer to the last call of `set_point`.
  const Components& components() const { return components_; }
  double scale() const { return std::exp(2 * relative_values_[first_group_]); }
  /// Returns the optimiser's parameters x.
  Vector compute_x() const;
  /// Sets `result` to the gradient of deviance - 2 log(prior) with respect to the coordinates, given the deviance's
  /// `derivatives` with respect to the components and its `log_scale_derivative`.
  void compute_gradient(const Components& derivatives, double log_scale_derivative, Vector& result);

 private:
  enum class Role {
    kStandardDeviation,  // In the data's units. Its relative value is log(sd / residual sd).
    kRatio,              // A ratio of variances. Its relative value is half its log.
    kCorrelation,
    kIdentity,
  };
  struct Entry {
    std::variant<Prior, serial::ParameterPrior> prior;
    Role role;
    double power = 1;
  };
  struct Pair {
    Index row, column;
  };

  void add_effects(PriorResolver& resolver);
  void add_serial_parameters(PriorResolver& resolver);
  void add_scale_parameter(PriorResolver& resolver, const std::string& name);
  /// Returns log(reported sd / residual sd) if the prior is on the reported standard deviation, and 0 otherwise.
  double compute_log_reported_sd(const VectorView& phi) const;

  const CovarianceModel& model_;
  const serial::Structure& structure_;
  std::vector<Entry> entries_;
  std::vector<Pair> pairs_;
  Index first_phi_, first_group_;
  bool has_prior_on_reported_sd_ = false;
  /// Maps the effects that have the priors to those of the model's basis.
  Matrix to_basis_;

  /// For each coordinate: its relative value, that value's derivative, and the derivative of the log prior.
  Vector relative_values_, derivatives_, prior_derivatives_;
  Vector partials_, white_gradient_;
  CorrelationRoot correlation_{0, Vector()};
  Matrix prior_factor_, factor_;
  Components components_;
};

}  // namespace longcop::mixed
