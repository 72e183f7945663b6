#pragma once

#include "longcop/math/block.hpp"

namespace longcop {

/// Returns P(Z > z) exp(z^2 / 2) for z >= 0, which is the normal tail probability without the factor that underflows.
double compute_scaled_normal_tail(double z);
Block compute_scaled_normal_tail(const Block& z);

/// Returns the z with P(Z < z) = `lower_tail` and P(Z > z) = `upper_tail`. The smaller probability determines the
/// accuracy.
Block normal_quantile(const Block& lower_tail, const Block& upper_tail);

}  // namespace longcop
