#include "longcop/median/report.hpp"

#include <cmath>

#include "longcop/covariance/serial/parameter_prior.hpp"
#include "longcop/prior/resolver.hpp"

namespace longcop::median {

DrawRecorder::DrawRecorder(const Design& design) : design_(design), shape_(design), to_beta_(design.to_beta()) {
  Vector placeholder_parameters = Vector::Zero(design.layout.size());
  placeholder_parameters.tail(design.layout.weight_count + design.layout.atom_count)
      .setConstant(1 / static_cast<double>(design.layout.weight_count));
  serial::ParameterReport named_report(true);
  report_parameters(placeholder_parameters, named_report);
  descriptions_ = std::move(named_report.entries);
  reported_value_count_ = design.layout.coefficient_count + std::ssize(descriptions_);
}

std::vector<std::string> DrawRecorder::list_names() const {
  std::vector<std::string> names;
  for (const serial::ReportedParameter& entry : descriptions_)
    names.push_back(get_posterior_name(design_.coefficient_names(), entry.name));
  return names;
}

void DrawRecorder::report_parameters(const Vector& parameters, serial::ParameterReport& report) {
  using serial::ParameterKind;
  constexpr double kUpperQuartileScore = 0.6744897501960817;
  const Layout& layout = design_.layout;
  for (Index j = 0; j < layout.scale_count; ++j) {
    report.add(parameters[layout.scales() + j] / design_.scale_sds[j], ParameterKind::kCovariance,
               design_.specification.scale_names[j]);
  }
  shape_.set_point(parameters);
  Block scores = Block::Constant(kUpperQuartileScore);
  scores[0] = -kUpperQuartileScore;
  for (Index g = 0; g < layout.group_count; ++g) {
    const Group& group = design_.groups[g];
    const std::string& suffix = design_.specification.suffixes[g];
    const Block quartiles = shape_.make_distribution(parameters, g).from_scores(scores);
    report.add(design_.unit * std::exp(parameters[layout.log_sigma(g)]) * (quartiles[1] - quartiles[0]),
               ParameterKind::kPositive, "iqr", suffix);
    report.add(-quartiles[1] / quartiles[0], ParameterKind::kPositive, "quartile ratio", suffix);
    // In the smooth mixture, gamma is confounded with the other shape parameters, so it is not reported.
    if (!layout.has_partition())
      report.add(std::exp(parameters[layout.log_gamma(g)]), ParameterKind::kPositive, "gamma", suffix);
    if (group.is_correlated()) {
      const serial::ReportedParameter serial_parameter =
          report_single_parameter(group.structure(), parameters[layout.phi(g)], descriptions_.empty());
      report.add(serial_parameter.value, serial_parameter.kind, serial_parameter.name, suffix);
    }
    if (group.has_nugget()) report.add(parameters[layout.nugget(g)], ParameterKind::kCorrelation, "nugget", suffix);
  }
  if (design_.specification.outliers) {
    report.add(parameters[layout.outlier_fraction()], ParameterKind::kCorrelation, "outlier share");
    report.add(std::exp(parameters[layout.log_outlier_scale()]), ParameterKind::kPositive, "outlier ratio");
  }
}

void DrawRecorder::record_draw(const Vector& parameters, VectorRef values) {
  const Index coefficient_count = design_.layout.coefficient_count;
  values.head(coefficient_count) = design_.l1.beta + to_beta_ * parameters.head(coefficient_count);
  serial::ParameterReport unnamed_report(false);
  report_parameters(parameters, unnamed_report);
  for (Index i = coefficient_count; const serial::ReportedParameter& entry : unnamed_report.entries)
    values[i++] = entry.value;
  values.tail(parameters.size()) = parameters;
}

}  // namespace longcop::median
