#pragma once

#include <vector>

#include "longcop/mixed/refit.hpp"

namespace longcop::mixed {

/// Returns profile-likelihood intervals, with a row for each parameter of `report_variances`. A row has that
/// parameter's minimum and maximum over the points whose deviance exceeds the fit's by at most `critical_value`.
///
/// The entries of x in `fixed_parameters` stay at 0, and a row that depends only on them is NaN. An endpoint that the
/// data do not bound is the limit of the parameter's range. The result has no rows if the search for any endpoint
/// exceeds its evaluation limit.
Matrix compute_profile_intervals(const FittedModel& fitted, const std::vector<Index>& fixed_parameters,
                                 double critical_value, int threads);

}  // namespace longcop::mixed
