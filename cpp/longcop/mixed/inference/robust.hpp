#pragma once

#include "longcop/mixed/likelihood.hpp"

namespace longcop::mixed {

/// Returns the bias-reduced sandwich (CR2) covariance of beta, clustered by `Design::clusters`.
Matrix compute_robust_covariance(const Design& design, const Estimate& estimate, int threads);

/// Returns the Wishart degrees of freedom of the CR2 estimate, for each block of `constraint_count` linearly
/// independent columns of `contrasts`. For one constraint they are those of Bell and McCaffrey. They are NaN for a
/// contrast that a single cluster determines.
Vector compute_robust_dof(const Design& design, const Estimate& estimate, const Matrix& contrasts,
                          Index constraint_count, int threads);

}  // namespace longcop::mixed
