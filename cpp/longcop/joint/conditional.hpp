#pragma once

#include "longcop/copula/copula.hpp"

namespace longcop::joint {

/// Returns the conditional distribution of the second normal score, with a row for each entry of `theta` and
/// `first_scores`. The columns are its mean, its standard deviation, and its quantiles at the probabilities
/// Phi(`quantile_scores`).
Matrix compute_conditional_scores(const copula::Copula& copula, const VectorView& theta, const VectorView& first_scores,
                                  const VectorView& quantile_scores, int threads);

}  // namespace longcop::joint
