#include "longcop/covariance/report.hpp"

#include <algorithm>

namespace longcop::covariance {
namespace {

using serial::ParameterKind;

bool has_structure_variances(const std::vector<serial::ReportedParameter>& serial_parameters) {
  return !serial_parameters.empty() && serial_parameters.front().kind == ParameterKind::kVariance;
}

std::string format_group_name(const CovarianceModel& model, Index group, bool is_ratio) {
  const std::string name = is_ratio ? "variance ratio" : "var(residual)";
  return model.has_groups() ? name + "[" + model.specification().levels[group] + "]" : name;
}

template <class GetValue>
Vector extract_variances(const CovarianceModel& model, const Parameters& parameters, const GetValue& get_value) {
  const std::vector<serial::ReportedParameter> reported = report_variances(model, parameters, false);
  Vector values(reported.size());
  std::ranges::transform(reported, values.begin(), get_value);
  return values;
}

}  // namespace

std::string format_effect_label(const CovarianceModel& model, Index i) {
  const std::string& name = model.effect_names()[i];
  return name == "residual" || name == "nugget" || name == "velocity" ? "`" + name + "`" : name;
}

bool has_structure_variances(const CovarianceModel& model) {
  const serial::Structure& structure = model.structure();
  return has_structure_variances(report_parameters(structure, structure.list_starts().front(), false));
}

std::string get_scale_name(const CovarianceModel& model, Index group) {
  const serial::Structure& structure = model.structure();
  const std::vector<serial::ReportedParameter> serial_parameters =
      report_parameters(structure, structure.list_starts().front());
  return group == 0 && has_structure_variances(serial_parameters)
             ? serial_parameters.front().name
             : format_group_name(model, group, has_structure_variances(serial_parameters));
}

std::vector<serial::ReportedParameter> report_variances(const CovarianceModel& model, const Parameters& parameters,
                                                        bool with_names) {
  const Components components = model.parameterization().to_components(parameters.x);
  const Matrix g = model.compute_effects_covariance(components);
  const auto effect_names = model.effect_names();
  std::vector<serial::ReportedParameter> serial_parameters =
      report_parameters(model.structure(), components.phi, with_names);
  serial::ParameterReport report(with_names);
  report.entries.reserve(g.size() + components.ratios.size() + 1 + serial_parameters.size());

  for (Index i = 0; i < g.rows(); ++i)
    report.add(g(i, i), ParameterKind::kVariance, "var(", with_names ? format_effect_label(model, i) : "", ")");
  for (const auto& [first_effect, term_size, grouping] : model.random_terms()) {
    for (Index i = first_effect; i < first_effect + term_size; ++i) {
      for (Index j = i + 1; j < first_effect + term_size; ++j)
        report.add(g(i, j), ParameterKind::kCovariance, "cov(", effect_names[i], ", ", effect_names[j], ")");
    }
  }
  const bool is_ratio = has_structure_variances(serial_parameters);
  for (Index group = is_ratio; group < components.ratios.size(); ++group) {
    report.add(std::pow(components.ratios[group], 2), is_ratio ? ParameterKind::kPositive : ParameterKind::kVariance,
               with_names ? format_group_name(model, group, is_ratio) : "");
  }
  if (model.specification().nugget)
    report.add(model.parameterization().get_nugget_variance(parameters.x), ParameterKind::kVariance, "var(nugget)");
  std::ranges::move(serial_parameters, std::back_inserter(report.entries));
  for (serial::ReportedParameter& entry : report.entries) {
    if (entry.kind == ParameterKind::kVariance || entry.kind == ParameterKind::kCovariance)
      entry.value *= parameters.scale;
  }
  return std::move(report.entries);
}

Vector get_displayed_variances(const CovarianceModel& model, const Parameters& parameters) {
  return extract_variances(model, parameters, &serial::ReportedParameter::displayed_value);
}

Vector get_variance_values(const CovarianceModel& model, const Parameters& parameters) {
  return extract_variances(model, parameters, &serial::ReportedParameter::value);
}

}  // namespace longcop::covariance
