#pragma once

#include "longcop/copula/sample.hpp"

namespace longcop::copula {

/// Returns the coefficients that best approximate a constant `theta` over all levels. A `theta` near the boundary is
/// first moved into the interior.
Fit make_constant_start(const Copula& copula, const Sample& sample, double theta);

/// Maximises the likelihood over the regression coefficients by Newton's method from `initial_fit.position`, and stores
/// the result in `fit`.
void fit_regression(const Copula& copula, const Sample& sample, int threads, const Fit& initial_fit, Fit& fit);

}  // namespace longcop::copula
