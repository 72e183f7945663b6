#pragma once

#include <string>
#include <vector>

#include "longcop/covariance/model.hpp"

namespace longcop::covariance {

/// Returns the covariance parameters in the data's units. Their names are empty unless `with_names` is true.
std::vector<serial::ReportedParameter> report_variances(const CovarianceModel& model, const Parameters& parameters,
                                                        bool with_names = true);
/// Returns the values of `report_variances` for display, with 0 or infinity for a parameter at a limit.
Vector get_displayed_variances(const CovarianceModel& model, const Parameters& parameters);
/// Returns the values of `report_variances` as finite, smooth functions of `parameters`, for finite differences.
Vector get_variance_values(const CovarianceModel& model, const Parameters& parameters);

/// Returns the name of random effect `i` in reports, quoted if it would collide with the name of another variance.
std::string format_effect_label(const CovarianceModel& model, Index i);
/// Returns whether the structure reports variances that replace the first group's residual variance.
bool has_structure_variances(const CovarianceModel& model);
/// Returns the name of the reported parameter that scales the errors of `group`.
std::string get_scale_name(const CovarianceModel& model, Index group = 0);

}  // namespace longcop::covariance
