#pragma once

#include "longcop/math/types.hpp"
#include "longcop/panel/grouping_factor.hpp"

namespace longcop::median {

/// Computes a square root of the cluster-robust covariance of an L1 fit.
/// @param x The predictors, sorted by series.
/// @param y The response.
/// @param beta The fit's coefficients.
/// @param basis The result of `compute_fixed_basis`.
/// @param series_offsets The row at which each series begins, followed by the row count.
/// @param clusters The independent units.
/// @return The R for which R R' is the covariance of `beta`.
Matrix compute_sandwich_root(const MatrixView& x, const VectorView& y, const Vector& beta, const Matrix& basis,
                             const IndexMap& series_offsets, const panel::GroupingFactor& clusters);

}  // namespace longcop::median
