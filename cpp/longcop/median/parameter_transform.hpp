#pragma once

#include <variant>
#include <vector>

#include "longcop/covariance/serial/parameter_prior.hpp"
#include "longcop/median/design.hpp"
#include "longcop/prior/resolver.hpp"

namespace longcop::median {

inline constexpr const char* kNoStartMessage =
    "No starting value gives these data a likelihood. Check that any priors are in the data's units.";

/// The map from the samplers' coordinates to the parameters. The coordinates are the coefficients, followed by one
/// unconstrained value for each other parameter that has a prior. They exclude the exact model's atoms and weights.
class ParameterTransform {
 public:
  ParameterTransform(const Design& design, const Priors& priors);

  Index size() const { return layout_.coefficient_count + std::ssize(entries_); }
  /// Returns the initial coordinates: the L1 fit, the scale and skewness of its residuals, and typical values for the
  /// other parameters.
  Vector compute_start() const;

  /// Sets the elements of `parameters` that `coordinates` determines, and returns the log prior density.
  double set_point(const Vector& coordinates, Vector& parameters);
  /// Sets `result` to the gradient of the log-posterior with respect to the coordinates, at the last point passed to
  /// `set_point`. `parameter_gradient` is the log-likelihood's gradient with respect to `parameters`.
  void compute_gradient(const Vector& parameters, const Vector& parameter_gradient, Vector& result) const;

  /// Adds `step` to every group's log sigma, and returns the log Jacobian of that map on `coordinates`. The result is
  /// not finite if a new value is outside its prior's support.
  double shift_scales(double step, Vector& coordinates) const;

 private:
  /// The parameter at index `parameter` equals `offset` plus the prior's variable, or plus its logarithm if `is_log`.
  struct Entry {
    Index parameter;
    std::variant<Prior, serial::ParameterPrior> prior;
    bool is_log = false;
    double offset = 0;
  };

  void add_group_parameters(Index group, PriorResolver& resolver);
  void add_shape_parameters(PriorResolver& resolver);

  const Design& design_;
  const Layout& layout_;
  /// The result of `PriorResolver::build_coefficient_rows`, converted to these coordinates.
  Matrix coefficient_rows_;
  std::vector<Entry> entries_;
  std::vector<Index> scale_entries_;
  /// The number of trailing entries that are stick-breaking fractions. Each is one interval's fraction of the mass that
  /// the preceding intervals leave.
  Index stick_count_ = 0;
  Vector prior_residuals_, derivatives_, prior_derivatives_;
};

}  // namespace longcop::median
