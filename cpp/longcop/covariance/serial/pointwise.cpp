#include "longcop/covariance/serial/pointwise.hpp"

#include "longcop/covariance/serial/structure.hpp"

namespace longcop::serial {

void evaluate_covariance(const std::string& name, double parameter, const VectorView& s, const VectorView& t,
                         VectorRef out) {
  // A structure uses the data only to choose its units, so a placeholder schedule of two visits suffices.
  static constexpr double kTimes[] = {0, 1};
  static constexpr Index kOffsets[] = {0, 2};
  const StructureEntry& entry = find_structure(name);
  const auto structure = entry.make({{kTimes, 2}, {kOffsets, 2}}, {});
  if (!entry.uses_time || structure->state_space().value_or(StateSpace{}).dynamic_state_count == 0)
    throw ModelError(
        format_message("The covariance of '", name, "' is not a function of two times and one parameter."));

  const Vector phi = Vector::Constant(structure->compute_bounds().lower.size(), structure->to_phi(parameter));
  if (phi.size() == 0 && !std::isnan(parameter)) throw ModelError(format_message("'", name, "' takes no parameter."));
  if (phi.size() > 0 && !(std::abs(phi[0]) < 100))
    throw ModelError(
        format_message("The ", structure->get_parameter_name(0), " of '", name, "' cannot be ", parameter, "."));

  const Vector earlier = s.cwiseMin(t), later = s.cwiseMax(t);
  for (Index i = 0; i < out.size(); ++i) {
    if (!std::isfinite(s[i] - t[i]))
      throw DataError(format_message("Times must be finite, but are ", s[i], " and ", t[i], "."));
    if (const std::string error_message = structure->validate_prediction_time(phi, earlier[i], later[i]);
        !error_message.empty())
      throw DataError(error_message);
  }
  const ReportedParameter first_parameter = report_parameters(*structure, phi, false).front();
  out = compute_process_values(*structure, phi, earlier, later) /
        (first_parameter.kind == ParameterKind::kVariance ? first_parameter.value : 1);
}

}  // namespace longcop::serial
