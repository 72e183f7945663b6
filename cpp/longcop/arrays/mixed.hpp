#pragma once

#include <utility>

#include "longcop/arrays/inputs.hpp"

namespace longcop::arrays {

/// The result of `fit_mixed`.
struct MixedFit {
  Vector params;
  Matrix covariance;
  /// Satterthwaite's degrees of freedom for each coefficient. It is empty unless `Settings::inference` is true.
  Vector dof;
  /// The name and value of each covariance parameter, in the data's units. The columns of `z` are named z0, z1 and so
  /// on.
  std::vector<std::pair<std::string, double>> variance;
  double llf;
  Index n_params, nobs;
  bool converged, singular;
};

/// Fits a linear mixed model.
/// @param visits The subject and time of each row.
/// @param outcome The response, the design matrices and the error structure.
/// @param settings The estimation method, whether to compute inference, and the thread count.
/// @return The fixed effects, their covariance, the covariance parameters and the log-likelihood.
/// @throws DataError If the arrays are invalid. A `RowError` has the index of the invalid row.
/// @throws ModelError If the specification is invalid.
MixedFit fit_mixed(const Visits& visits, const Outcome& outcome, const Settings& settings = {});

}  // namespace longcop::arrays
