#pragma once

#include "longcop/math/types.hpp"

namespace longcop {

/// Fills `values` with the B-spline basis of the given `degree` on the increasing `breakpoints`, with one row per time.
/// The basis is extrapolated linearly beyond the outer breakpoints. The column count is the number of intervals plus
/// `degree`.
void fill_spline_basis(Index degree, const VectorView& breakpoints, const VectorView& times, MatrixRef values);

}  // namespace longcop
