#pragma once

#include <string>
#include <vector>

#include "longcop/covariance/model.hpp"

namespace longcop::covariance {

/// Returns the names of the parameters of `report_variances` that determine the covariance. The others are functions of
/// them.
std::vector<std::string> list_parameter_names(const CovarianceModel& model);

/// Inverts `report_variances`, given `values` in the order of `list_parameter_names`. The variance of a random effect
/// or of the nugget may be 0.
Parameters resolve_parameters(const CovarianceModel& model, const Vector& values);

}  // namespace longcop::covariance
