#pragma once

#include <vector>

#include "longcop/mixed/likelihood.hpp"

namespace longcop::mixed {

/// The status of a covariance parameter in a fit.
enum class Status {
  kFree,
  kBoundary,
  /// The parameter is exactly confounded with others, so only a combination of them is identified.
  kConfounded,
  /// The parameter is confounded and was fixed at 0, so that the others estimate the identified combination.
  kFixed,
};

struct Fit {
  Estimate estimate;
  bool reml;
  double llf;
  bool converged, singular;
  /// Whether the residual variance is on its boundary at 0.
  bool is_scale_zero;
  /// The number of identified covariance parameters, including the scale.
  Index identified_count;
  std::vector<Status> status;
  Matrix beta_covariance;

  std::vector<Index> list_parameters(std::initializer_list<Status> statuses) const;
  /// Returns the indices of the parameters that are neither on a boundary nor fixed.
  std::vector<Index> list_free_parameters() const { return list_parameters({Status::kFree, Status::kConfounded}); }
};

/// Maximises the likelihood of `design`. Pass `is_identified` to skip the search for redundant parameters, if a fit to
/// another response has found none.
Fit fit(const Design& design, bool reml, int threads, bool is_identified = false);

}  // namespace longcop::mixed
