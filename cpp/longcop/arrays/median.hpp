#pragma once

#include "longcop/arrays/inputs.hpp"

namespace longcop::arrays {

/// The result of `fit_median`.
struct MedianFit {
  Vector params;
  /// The sandwich covariance of `params`, clustered by subject. It is empty unless `Settings::inference` is true.
  Matrix covariance;
  /// Half the sum of the absolute residuals.
  double objective;
  Index nobs, n_subjects;
  bool converged;
};

/// Fits a median regression by least absolute deviations.
/// @param subject The subject of each row.
/// @param y The response, with NaN where it is missing.
/// @param x The design matrix.
/// @param settings Only `inference` is used.
/// @return The coefficients, their covariance and the minimised objective.
/// @throws DataError If the arrays are invalid. A `RowError` has the index of the invalid row.
MedianFit fit_median(Labels subject, Numbers y, const Table& x, const Settings& settings = {});

}  // namespace longcop::arrays
