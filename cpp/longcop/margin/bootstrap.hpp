#pragma once

#include "longcop/margin/margin.hpp"
#include "longcop/panel/grouping_factor.hpp"
#include "longcop/resample/bootstrap.hpp"

namespace longcop::margin {

/// Refits one margin to each replicate, and returns its coefficients.
/// @param margin For the parametric bootstrap, its normal scores must be independent.
/// @param clusters The units that the subject bootstrap resamples.
/// @param options The number of replicates, the method, the seed and the thread count.
resample::Replicates bootstrap_coefficients(const Margin& margin, const panel::GroupingFactor& clusters,
                                            const resample::BootstrapOptions& options);

}  // namespace longcop::margin
