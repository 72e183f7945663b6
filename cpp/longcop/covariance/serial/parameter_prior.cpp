#include "longcop/covariance/serial/parameter_prior.hpp"

#include <algorithm>

namespace longcop::serial {

ParameterPrior::ParameterPrior(const Structure& structure, Index i)
    : structure_(&structure), prior_(structure.make_default_prior(i)), is_on_reported_value_(false) {
  const Box bounds = structure.compute_bounds();
  lower_ = bounds.lower[i];
  upper_ = bounds.upper[i];
  if (lower_ > -10) prior_ = prior_.truncate(lower_, kInfinity, "phi");
}

ParameterPrior::ParameterPrior(const Structure& structure, const Prior& reported_prior) : ParameterPrior(structure, 0) {
  prior_ = reported_prior;
  is_on_reported_value_ = true;
}

Prior::Point ParameterPrior::evaluate(double coordinate) const {
  Prior::Point point = prior_.evaluate(coordinate);
  if (is_on_reported_value_) {
    // A finite difference suffices, because only the sampler's gradients use it and they need not be exact.
    constexpr double kStep = 1e-5;
    point.value = structure_->to_phi(point.value);
    point.derivative = (structure_->to_phi(prior_.evaluate(coordinate + kStep).value) - point.value) / kStep;
  }
  if (!(point.value > lower_ && point.value < upper_)) point.derivative = 0;
  point.value = std::clamp(point.value, lower_, upper_);
  return point;
}

double ParameterPrior::to_coordinate(double phi) const {
  return prior_.to_coordinate(is_on_reported_value_ ? report_single_parameter(*structure_, phi).value : phi);
}

ParameterPrior resolve_prior(PriorResolver& resolver, const Structure& structure, Index i, const std::string& suffix) {
  if (const Box bounds = structure.compute_bounds(); bounds.lower.size() == 1 && !std::isnan(structure.to_phi(0.5))) {
    const ReportedParameter lower = report_single_parameter(structure, bounds.lower[0]),
                            upper = report_single_parameter(structure, bounds.upper[0]);
    if (const auto prior = resolver.find(lower.name, lower.displayed_value(), upper.displayed_value(), suffix))
      return {structure, *prior};
  }
  return {structure, i};
}

ReportedParameter report_single_parameter(const Structure& structure, double phi, bool with_names) {
  const std::vector<ReportedParameter> parameters = report_parameters(structure, Vector::Constant(1, phi), with_names);
  return *std::ranges::find_if(parameters,
                               [](const ReportedParameter& entry) { return entry.kind != ParameterKind::kVariance; });
}

}  // namespace longcop::serial
