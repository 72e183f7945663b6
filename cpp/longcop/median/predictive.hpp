#pragma once

#include <cstdint>

#include "longcop/median/design.hpp"

/// Posterior predictive quantities. Each column of `draws` is a parameter vector in the design's layout. A subject's
/// rounded responses are conditioned on at their recorded values.
namespace longcop::median {

/// The new measurements of one group, sorted by subject and then by time. The arrays are borrowed.
struct Targets {
  Index group;
  /// The subject index of each target, as defined in `covariance::Targets`.
  IndexMap subjects;
  MatrixMap x, w;
  VectorMap time;
};

/// Returns the posterior predictive quantiles, with one row per target and one column per probability.
Matrix compute_predictive_quantiles(const Design& design, const MatrixView& draws, const Targets& targets,
                                    const Vector& probabilities, int threads);

/// Returns predictive draws, with one row per target and one column per draw. Each subject's targets are drawn jointly,
/// conditionally on the subject's observed rows.
Matrix draw_predictive(const Design& design, const MatrixView& draws, const Targets& targets, std::uint64_t seed,
                       int threads);

/// Returns the log-likelihoods, with one row per subject and one column per draw.
Matrix compute_subject_log_likelihoods(const Design& design, const MatrixView& draws, int threads);

/// Returns the errors' normal scores, with one row per data row and one column per draw.
Matrix compute_normal_scores(const Design& design, const MatrixView& draws, int threads);

/// Returns the error density of `group` with the scale's predictors at their means, with one row per element of
/// `values` and one column per draw.
Matrix compute_error_densities(const Design& design, const MatrixView& draws, Index group, const VectorView& values);

/// Returns the posterior mean of the within-subject correlation of the normal scores, at each of `lags`.
Vector compute_mean_correlations(const Design& design, const MatrixView& draws, Index group, const VectorView& lags);

}  // namespace longcop::median
