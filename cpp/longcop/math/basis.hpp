#pragma once

#include <span>
#include <string>

#include "longcop/math/types.hpp"

namespace longcop {

/// Orthogonalises a regression's columns, which removes their units, offsets and collinearity.
/// @param x The predictors, one column each.
/// @param y The response.
/// @param names The names of x's columns and then of y, for error messages.
/// @return The upper-triangular T for which [x y] T has orthogonal columns of mean square 1.
/// @throws AliasedTermError If a column of x is a linear combination of earlier columns.
/// @throws DataError If y is constant or is fitted exactly.
Matrix compute_fixed_basis(const MatrixView& x, const VectorView& y, std::span<const std::string> names);

/// Orthogonalises the random effects' columns within each block.
/// @param z The random effects' design matrix.
/// @param blocks The sizes of the blocks of correlated effects, in column order.
/// @param names The names of z's columns, for error messages.
/// @return A block-diagonal, upper-triangular matrix.
/// @throws AliasedTermError If a column of z is a linear combination of earlier columns.
Matrix compute_random_basis(const MatrixView& z, std::span<const Index> blocks, std::span<const std::string> names);

}  // namespace longcop
