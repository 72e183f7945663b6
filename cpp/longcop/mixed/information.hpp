#pragma once

#include "longcop/mixed/design.hpp"

namespace longcop::mixed {

/// Returns whether `compute_expected_hessian` applies and is faster than finite differences, which requires at least 8
/// parameters, all of them serial.
bool has_expected_hessian(const CovarianceModel& model);

/// Returns the deviance's expected Hessian under ML, with the scale profiled out. It is empty if V is singular at `x`.
Matrix compute_expected_hessian(const CovarianceModel& model, const Vector& x);

}  // namespace longcop::mixed
