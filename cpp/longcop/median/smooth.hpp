#pragma once

#include "longcop/mcmc/run.hpp"
#include "longcop/median/parameter_transform.hpp"

namespace longcop::median {

/// Samples the smooth model with `mcmc::sample`. Any rounded responses and outlier indicators are updated after each
/// iteration.
mcmc::Draws sample_smooth(const Design& design, const ParameterTransform& transform,
                          const mcmc::SamplerOptions& options);

/// Returns -2 times the smooth model's log-posterior at `position` and the recorded responses, up to a constant, and
/// fills `gradient`. The evaluation is run `repeat_count` times, for benchmarks.
double compute_smooth_deviance(const Design& design, const ParameterTransform& transform, const Vector& position,
                               Index repeat_count, Vector& gradient);

}  // namespace longcop::median
