#pragma once

#include <vector>

#include "longcop/mixed/refit.hpp"

namespace longcop::mixed {

/// The delta method over the covariance parameters, for any function of the fit.
///
/// Evaluate the function at each perturbed point and subtract its value at the centre. The squared norm of `whitening`
/// times these differences is the function's sampling variance due to x, based on the observed information. The
/// profiled scale is independent of x, and its logarithm has the additional variance 2 / `residual_df`.
struct DeltaMethod {
  struct PerturbedFit {
    Estimate estimate;
    Matrix beta_covariance;
  };
  /// The fit at the estimate, followed by one fit with each free parameter perturbed.
  std::vector<PerturbedFit> points;
  Matrix whitening;
  double residual_df;

  Vector compute_coefficient_dof() const;
};

/// Returns the Satterthwaite degrees of freedom of `variances`, given their `sampling_variances` due to x.
Vector compute_satterthwaite_dof(const VectorView& variances, const VectorView& sampling_variances, double residual_df);

/// Perturbs only `free_parameters`. Parameters that are on a boundary or fixed at 0 are treated as known.
DeltaMethod build_delta_method(const FittedModel& fitted, const std::vector<Index>& free_parameters, int threads);
DeltaMethod build_delta_method(Likelihood& likelihood, const Vector& centre, const std::vector<Index>& free_parameters);

}  // namespace longcop::mixed
