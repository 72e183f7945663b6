#pragma once

#include "longcop/covariance/diagonal.hpp"
#include "longcop/mixed/likelihood.hpp"

/// The fitted means and standardised residuals of a design's rows.
namespace longcop::mixed {

/// Returns x beta.
Vector compute_marginal_means(const Design& design, const Estimate& estimate);

/// Returns each row's marginal residual divided by its standard deviation.
Vector compute_marginal_scores(const Design& design, const covariance::VarianceDiagonal& diagonal, const VectorView& y,
                               const Estimate& estimate);

/// Returns each row's prediction error given the subject's earlier times, divided by its standard deviation. The values
/// are valid only for the subjects that are loaded in `likelihood`.
Vector compute_innovation_scores(Likelihood& likelihood, const VectorView& y, const Estimate& estimate);
/// Returns the innovation scores of the design's observed response.
Vector compute_innovations(const Design& design, const Estimate& estimate, int threads);

}  // namespace longcop::mixed
