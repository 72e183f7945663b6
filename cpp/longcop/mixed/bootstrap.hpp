#pragma once

#include "longcop/mixed/refit.hpp"
#include "longcop/resample/bootstrap.hpp"

namespace longcop::mixed {

/// Draws a new response for every row, with new random effects.
Vector simulate(const FittedModel& fitted, std::uint64_t seed);

/// Resamples `Design::clusters` or simulates responses, as `options` specifies. The estimates are the fixed effects,
/// followed by the covariance parameters if `with_variances` is true.
resample::Replicates bootstrap(const FittedModel& fitted, bool with_variances,
                               const resample::BootstrapOptions& options);

}  // namespace longcop::mixed
