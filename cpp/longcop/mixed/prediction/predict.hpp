#pragma once

#include "longcop/mixed/likelihood.hpp"
#include "longcop/mixed/prediction/targets.hpp"

namespace longcop::mixed {

struct Predictions {
  /// The best linear unbiased predictor.
  Vector mean;
  /// The part of the prediction error's variance that is due to the estimation of beta.
  Vector beta_variance;
  /// The prediction error's variance if beta were known.
  Vector conditional_variance;
  /// The additional variance of a new measurement.
  Vector white_variance;
};

Predictions predict(const Design& design, const Estimate& estimate, const Matrix& beta_covariance,
                    const Targets& targets, int threads);

/// Conditions each target on its subject's rows before `cutoff_times`, treating the estimates as known. Returns two
/// columns: the change in the target's mean, and the reduction in its variance.
Matrix condition_on_earlier_rows(const Design& design, const Estimate& estimate, const Targets& targets,
                                 const VectorView& cutoff_times, int threads);

}  // namespace longcop::mixed
