#pragma once

#include "longcop/math/types.hpp"

namespace longcop {

/// Returns the quantile at `probability` of an equally weighted mixture of normal distributions. `sds` must be
/// positive.
double compute_normal_mixture_quantile(const VectorView& means, const VectorView& sds, double probability);

}  // namespace longcop
