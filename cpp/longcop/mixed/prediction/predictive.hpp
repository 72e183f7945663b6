#pragma once

#include <cstdint>
#include <vector>

#include "longcop/mixed/likelihood.hpp"
#include "longcop/mixed/prediction/targets.hpp"

/// Posterior predictive quantities. Each posterior draw is given as an `Estimate`.
namespace longcop::mixed {

/// Returns the quantiles of a new measurement, with a row for each target and a column for each probability.
Matrix compute_predictive_quantiles(const Design& design, const std::vector<Estimate>& draws, const Targets& targets,
                                    const Vector& probabilities, int threads);

/// Draws each subject's targets jointly, conditional on the subject's rows. The result has a row for each target and a
/// column for each of `draws`.
Matrix draw_latent(const Design& design, const std::vector<Estimate>& draws, const Targets& targets, std::uint64_t seed,
                   int threads);

/// Returns the log-likelihoods with the random effects and the process integrated out, with a row for each subject and
/// a column for each of `draws`.
Matrix compute_subject_log_likelihoods(const Design& design, const std::vector<Estimate>& draws, int threads);

}  // namespace longcop::mixed
