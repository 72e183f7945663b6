#pragma once

#include "longcop/math/types.hpp"

namespace longcop::median {

struct L1Fit {
  Vector beta;
  /// The sum of the absolute residuals.
  double absolute_residual_sum;
  bool converged;
};

/// Fits by least absolute deviations. `basis` is the result of `compute_fixed_basis`. If the minimiser is not unique,
/// the estimate is a central point of the solution set.
L1Fit fit_l1(const MatrixView& x, const VectorView& y, const Matrix& basis);

/// Returns the median of the absolute `values`, or their mean if the median is negligible.
double compute_robust_scale(Vector values);

}  // namespace longcop::median
