#pragma once

#include "longcop/mcmc/sampler.hpp"
#include "longcop/mixed/design.hpp"
#include "longcop/prior/resolver.hpp"

namespace longcop::mixed {

struct Posterior {
  /// Each draw records the coefficients, then the values of `get_variance_values`, and then x and the scale.
  mcmc::Draws draws;
  /// The number of directions in the covariance parameters along which the likelihood is flat.
  Index unidentified_count;
  /// The REML estimates of the coefficients and their standard errors, which do not use the priors.
  Vector likelihood_beta, likelihood_se;
};

/// A collapsed Gibbs sampler. The covariance parameters move with beta, the random effects and the process
/// integrated out, and beta is then drawn given them.
Posterior sample_posterior(const Design& design, const Priors& priors, const mcmc::SamplerOptions& options);

}  // namespace longcop::mixed
