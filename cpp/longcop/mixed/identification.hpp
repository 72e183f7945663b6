#pragma once

#include "longcop/mixed/likelihood.hpp"

namespace longcop::mixed {

/// Returns orthonormal columns that span the directions in x along which no subject's covariance changes, at a generic
/// interior point. Throws a `DataError` if the fixed effects absorb a direction along which the covariance does change.
/// Afterwards, the sample loaded in `likelihood` and its REML setting are unspecified.
Matrix find_flat_directions(Likelihood& likelihood);

}  // namespace longcop::mixed
