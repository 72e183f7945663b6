#pragma once

#include "longcop/math/types.hpp"

namespace longcop::median {

/// Returns the rounding step inferred from the gaps between tied values of `recorded`, or 0 if there are no ties.
double detect_resolution(const VectorView& recorded);

}  // namespace longcop::median
