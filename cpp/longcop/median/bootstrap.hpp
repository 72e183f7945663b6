#pragma once

#include "longcop/math/types.hpp"
#include "longcop/panel/grouping_factor.hpp"
#include "longcop/resample/bootstrap.hpp"

namespace longcop::median {

/// Refits least absolute deviations to resampled clusters. A coefficient that a replicate cannot estimate is NaN.
/// @param x The design matrix, with each series' rows together.
/// @param y The response.
/// @param basis Upper triangular, such that `x * basis` has orthogonal columns of mean square 1.
/// @param series_offsets The row at which each series begins, followed by the row count.
/// @param clusters The units that are resampled.
/// @param coefficient_count The number of leading coefficients to report.
/// @param options The number of replicates, the seed and the thread count.
resample::Replicates bootstrap_l1(const MatrixView& x, const VectorView& y, const Matrix& basis,
                                  const IndexMap& series_offsets, const panel::GroupingFactor& clusters,
                                  Index coefficient_count, const resample::BootstrapOptions& options);

}  // namespace longcop::median
