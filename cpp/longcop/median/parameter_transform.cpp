#include "longcop/median/parameter_transform.hpp"

#include <cmath>
#include <tuple>

namespace longcop::median {

namespace {

/// A standardised residual of at most this magnitude counts as 0.
constexpr double kZeroResidualTolerance = 1e-6;
/// The initial values of the parameters that the L1 fit does not estimate.
constexpr double kInitialNugget = 0.3, kInitialExtraWidth = 0.25, kInitialTailParameter = 0.2,
                 kInitialOutlierFraction = 0.05, kInitialOutlierRatio = 4;
/// A scale is outside its prior's support if converting it to a coordinate and back changes it by this fraction.
constexpr double kRoundTripTolerance = 1e-9;

/// Returns log sigma and log gamma of the skewed Laplace distribution whose quartiles match those of the group's L1
/// residuals.
std::pair<double, double> estimate_log_scale_and_skew(const Design& design, const Group& group) {
  const auto compute_log_scale = [&](double sign) {
    std::vector<double> residuals{1};
    for (Index slot = group.first; slot < group.end; ++slot) {
      if (sign * design.y[slot] > kZeroResidualTolerance) residuals.push_back(design.y[slot]);
    }
    return std::log(compute_robust_scale(VectorMap(residuals.data(), std::ssize(residuals))) / std::numbers::ln2);
  };
  const double right_log_scale = compute_log_scale(1), left_log_scale = compute_log_scale(-1),
               log_gamma = (right_log_scale - left_log_scale) / 2;
  return {(right_log_scale + left_log_scale) / 2 - (design.specification.exact ? 0 : std::log(std::cosh(log_gamma))),
          log_gamma};
}

/// With a smaller smoothing width, the likelihood would be as irregular in the coefficients as that of the exact model.
double compute_min_smoothing_width(const Design& design) {
  return 1 / std::sqrt(static_cast<double>(design.row_count()));
}

}  // namespace

ParameterTransform::ParameterTransform(const Design& design, const Priors& priors)
    : design_(design), layout_(design.layout) {
  PriorResolver resolver(design.basis, design.coefficient_names(), priors);
  // The resolver's theta equals these coordinates times the last diagonal entry of `basis` and design.unit, plus its
  // value `l1_theta` at the L1 fit.
  const Index coefficient_count = layout_.coefficient_count;
  const Matrix& basis = design.basis;
  const Vector l1_theta = basis.topLeftCorner(coefficient_count, coefficient_count)
                              .triangularView<Eigen::Upper>()
                              .solve(basis(coefficient_count, coefficient_count) * design.l1.beta +
                                     basis.col(coefficient_count).head(coefficient_count));
  coefficient_rows_ = resolver.build_coefficient_rows();
  coefficient_rows_.col(coefficient_count) -= coefficient_rows_.leftCols(coefficient_count) * l1_theta;
  coefficient_rows_.leftCols(coefficient_count) *= basis(coefficient_count, coefficient_count) * design.unit;

  for (Index j = 0; j < layout_.scale_count; ++j) {
    const std::string& name = design.specification.scale_names[j];
    const auto specified_prior = resolver.find(name, -kInfinity, kInfinity);
    if (specified_prior && specified_prior->family() != Prior::Family::kNormal)
      throw ModelError(format_message("The prior for ", name, " must be Normal."));
    const double column_sd = design.scale_sds[j];
    entries_.push_back({layout_.scales() + j, specified_prior
                                                  ? Prior::normal(specified_prior->first_parameter() * column_sd,
                                                                  specified_prior->second_parameter() * column_sd)
                                                  : Prior::normal(0, 1)});
  }
  for (Index g = 0; g < layout_.group_count; ++g) add_group_parameters(g, resolver);
  if (!design.specification.exact) add_shape_parameters(resolver);
  resolver.check_all_used({"coefficients", "trend", "errors"});
  derivatives_.resize(std::ssize(entries_));
  prior_derivatives_.resize(derivatives_.size());
}

void ParameterTransform::add_group_parameters(Index group_index, PriorResolver& resolver) {
  const Group& group = design_.groups[group_index];
  const std::string& suffix = design_.specification.suffixes[group_index];
  const double log_unit = std::log(design_.unit);
  // A mixture's weights can also change its scale, so sigma gets a narrower prior. Otherwise the two would form a ridge
  // in the posterior.
  const Prior default_sigma_prior = Prior::log_normal(log_unit + estimate_log_scale_and_skew(design_, group).first,
                                                      layout_.weight_count > 1 ? 0.5 : 1);
  scale_entries_.push_back(std::ssize(entries_));
  entries_.push_back({layout_.log_sigma(group_index),
                      resolver.find("sigma", 0, kInfinity, suffix).value_or(default_sigma_prior), true, -log_unit});
  entries_.push_back({layout_.log_gamma(group_index),
                      resolver.find("gamma", 0, kInfinity, suffix).value_or(Prior::log_normal(0, 1.25)), true});
  if (layout_.has_partition()) entries_.push_back({layout_.log_transform(group_index), Prior::normal(0, 2)});
  if (group.is_correlated())
    entries_.push_back({layout_.phi(group_index), serial::resolve_prior(resolver, group.structure(), 0, suffix)});
  if (group.has_nugget())
    entries_.push_back(
        {layout_.nugget(group_index), resolver.find("nugget", 0, 1, suffix).value_or(Prior::beta(1, 1, 0, 1))});
}

void ParameterTransform::add_shape_parameters(PriorResolver& resolver) {
  // A larger smoothing width would imitate the log transform and create a second posterior mode.
  entries_.push_back(
      {layout_.smoothing_width(), Prior::beta(2, 2, 0, 0.5), false, compute_min_smoothing_width(design_)});
  if (design_.specification.outliers) {
    entries_.push_back(
        {layout_.outlier_fraction(), resolver.find("outlier share", 0, 1).value_or(Prior::beta(1, 9, 0, 0.5))});
    const Prior default_ratio_prior = Prior::log_normal(std::log(4), 0.7).truncate(2, kInfinity, "");
    entries_.push_back({layout_.log_outlier_scale(),
                        resolver.find("outlier ratio", 1, kInfinity).value_or(default_ratio_prior), true});
  }
  stick_count_ = layout_.weight_count - 1;
  if (layout_.has_partition())
    entries_.push_back({layout_.log_tail_parameter(), Prior::beta(2, 1, std::log(0.01), std::log(0.5))});
  const double interval_concentration = design_.specification.alpha / static_cast<double>(layout_.weight_count);
  for (Index k = 0; k < stick_count_; ++k)
    entries_.push_back(
        {layout_.weights() + k,
         Prior::beta(interval_concentration, interval_concentration * static_cast<double>(stick_count_ - k), 0, 1)});
}

Vector ParameterTransform::compute_start() const {
  Vector parameters = Vector::Zero(layout_.size());
  for (Index g = 0; g < layout_.group_count; ++g) {
    const Group& group = design_.groups[g];
    std::tie(parameters[layout_.log_sigma(g)], parameters[layout_.log_gamma(g)]) =
        estimate_log_scale_and_skew(design_, group);
    if (group.is_correlated()) parameters[layout_.phi(g)] = group.structure().list_starts().front()[0];
    parameters[layout_.nugget(g)] = kInitialNugget;
  }
  parameters[layout_.smoothing_width()] = compute_min_smoothing_width(design_) + kInitialExtraWidth;
  parameters[layout_.log_tail_parameter()] = std::log(kInitialTailParameter);
  parameters[layout_.outlier_fraction()] = kInitialOutlierFraction;
  parameters[layout_.log_outlier_scale()] = std::log(kInitialOutlierRatio);
  for (Index k = 0; k < stick_count_; ++k)
    parameters[layout_.weights() + k] = 1 / static_cast<double>(layout_.weight_count - k);

  Vector coordinates = Vector::Zero(size());
  for (Index i = layout_.coefficient_count; const Entry& entry : entries_) {
    const double value = parameters[entry.parameter] - entry.offset;
    coordinates[i++] = std::visit(
        [&](const auto& prior) { return prior.to_coordinate(entry.is_log ? std::exp(value) : value); }, entry.prior);
  }
  return coordinates;
}

double ParameterTransform::set_point(const Vector& coordinates, Vector& parameters) {
  const Index coefficient_count = layout_.coefficient_count;
  parameters.head(coefficient_count) = coordinates.head(coefficient_count);
  prior_residuals_ = coefficient_rows_.col(coefficient_count);
  prior_residuals_.noalias() -= coefficient_rows_.leftCols(coefficient_count) * coordinates.head(coefficient_count);
  double log_prior = -prior_residuals_.squaredNorm() / 2;
  for (Index i = 0; const Entry& entry : entries_) {
    const Prior::Point point =
        std::visit([&](const auto& prior) { return prior.evaluate(coordinates[coefficient_count + i]); }, entry.prior);
    log_prior += point.log_density;
    parameters[entry.parameter] = entry.offset + (entry.is_log ? std::log(point.value) : point.value);
    derivatives_[i] = entry.is_log ? point.derivative / point.value : point.derivative;
    prior_derivatives_[i++] = point.log_density_derivative;
  }
  double remaining_mass = 1;
  for (Index k = 0; k < stick_count_; ++k) {
    parameters[layout_.weights() + k] *= remaining_mass;
    remaining_mass /= 1 + std::exp(coordinates[size() - stick_count_ + k]);
  }
  if (layout_.atom_count == 0) parameters[layout_.weights() + stick_count_] = remaining_mass;
  return log_prior;
}

double ParameterTransform::shift_scales(double step, Vector& coordinates) const {
  double log_jacobian = 0;
  for (Index i : scale_entries_) {
    double& coordinate = coordinates[layout_.coefficient_count + i];
    const Prior& prior = std::get<Prior>(entries_[i].prior);
    const Prior::Point current_point = prior.evaluate(coordinate);
    const double target_value = current_point.value * std::exp(step);
    const Prior::Point proposed_point = prior.evaluate(coordinate = prior.to_coordinate(target_value));
    log_jacobian += std::abs(proposed_point.value / target_value - 1) < kRoundTripTolerance
                        ? step + std::log(current_point.derivative / proposed_point.derivative)
                        : -kInfinity;
  }
  return log_jacobian;
}

void ParameterTransform::compute_gradient(const Vector& parameters, const Vector& parameter_gradient,
                                          Vector& result) const {
  const Index coefficient_count = layout_.coefficient_count, first_stick = size() - stick_count_;
  result.resize(size());
  result.head(coefficient_count) = parameter_gradient.head(coefficient_count);
  result.head(coefficient_count).noalias() +=
      coefficient_rows_.leftCols(coefficient_count).transpose() * prior_residuals_;
  for (Index i = coefficient_count; i < first_stick; ++i)
    result[i] = parameter_gradient[entries_[i - coefficient_count].parameter] * derivatives_[i - coefficient_count];
  // The coordinate of stick k is the log odds of interval k against all later intervals combined.
  const auto weights = parameters.segment(layout_.weights(), layout_.weight_count),
             weight_gradient = parameter_gradient.segment(layout_.weights(), layout_.weight_count);
  double tail_weight = weights[stick_count_], tail_gradient = tail_weight * weight_gradient[stick_count_];
  for (Index k = stick_count_ - 1; k >= 0; --k) {
    result[first_stick + k] =
        weights[k] * (weight_gradient[k] * tail_weight - tail_gradient) / (weights[k] + tail_weight);
    tail_weight += weights[k];
    tail_gradient += weights[k] * weight_gradient[k];
  }
  result.tail(size() - coefficient_count) += prior_derivatives_;
}

}  // namespace longcop::median
