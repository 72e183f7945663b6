#include "longcop/mixed/posterior/parameter_transform.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/covariance/report.hpp"
#include "longcop/math/linalg.hpp"

namespace longcop::mixed {
namespace {

/// The finite-difference step in phi for `compute_log_reported_sd`. Only the sampler's gradients use it, and they need
/// not be exact.
constexpr double kReportedSdStep = 1e-5;

Matrix to_lower_triangular(const Matrix& factor) {
  Matrix rows = factor.transpose(), upper = Matrix::Zero(rows.cols(), rows.cols());
  update_qr_triangle(rows, upper);
  return upper.transpose();
}

}  // namespace

ParameterTransform::ParameterTransform(const CovarianceModel& model, PriorResolver& resolver)
    : model_(model), structure_(model.structure()) {
  add_effects(resolver);
  if (model.parameterization().has_nugget()) add_scale_parameter(resolver, "var(nugget)");
  first_phi_ = size();
  add_serial_parameters(resolver);
  first_group_ = size();
  const auto user_prior = resolver.find_scale_prior(get_scale_name(model));
  const auto [prior, power] = user_prior.value_or(resolver.make_default_scale_prior());
  entries_.push_back({prior, Role::kStandardDeviation, power});
  has_prior_on_reported_sd_ =
      user_prior && has_structure_variances(model) && model.parameterization().serial_parameter_count() <= 1;
  for (Index group = 1; group < std::ssize(model.specification().levels); ++group) {
    const std::string name = get_scale_name(model, group);
    if (!has_structure_variances(model)) {
      add_scale_parameter(resolver, name);
    } else if (const auto ratio = resolver.find(name, 0, kInfinity)) {
      entries_.push_back({*ratio, Role::kRatio, 0.5});
    } else {
      entries_.push_back({resolver.make_default_scale_prior().prior, Role::kStandardDeviation});
    }
  }
  for (Vector* vector : {&relative_values_, &derivatives_, &prior_derivatives_}) vector->resize(size());
  partials_.setZero(CorrelationRoot::index(model.effect_count(), 0));
  components_.ratios.setOnes(size() - first_group_);
}

void ParameterTransform::add_scale_parameter(PriorResolver& resolver, const std::string& name) {
  const auto [prior, power] = resolver.find_scale_prior(name).value_or(resolver.make_default_scale_prior());
  entries_.push_back({prior, Role::kStandardDeviation, power});
}

void ParameterTransform::add_effects(PriorResolver& resolver) {
  to_basis_.setIdentity(model_.effect_count(), model_.effect_count());
  std::vector<Entry> correlations;
  for (const auto& [first_effect, term_size, grouping] : model_.random_terms()) {
    std::vector<std::optional<PriorResolver::ScalePrior>> scale_priors;
    bool has_user_prior = false;
    for (Index a = first_effect; a < first_effect + term_size; ++a) {
      has_user_prior |=
          scale_priors.emplace_back(resolver.find_scale_prior("var(" + format_effect_label(model_, a) + ")"))
              .has_value();
      for (Index b = first_effect; b < a; ++b) {
        const auto prior =
            resolver.find("corr(" + model_.effect_names()[b] + ", " + model_.effect_names()[a] + ")", -1, 1);
        has_user_prior |= prior.has_value();
        correlations.push_back(
            {prior.value_or(Prior::atanh_of_uniform()), prior ? Role::kCorrelation : Role::kIdentity});
        pairs_.push_back({a, b});
      }
    }
    const Matrix basis = model_.effect_basis().block(first_effect, first_effect, term_size, term_size);
    for (Index i = 0; i < term_size; ++i) {
      const auto [prior, power] =
          scale_priors[i].value_or(resolver.make_default_scale_prior(has_user_prior ? basis.row(i).norm() : 1));
      entries_.push_back({prior, Role::kStandardDeviation, power});
    }
    if (has_user_prior) {
      Matrix inverse = basis.transpose();
      invert_lower_in_place(inverse);
      to_basis_.block(first_effect, first_effect, term_size, term_size) = inverse.transpose();
    }
  }
  entries_.insert(entries_.end(), correlations.begin(), correlations.end());
}

void ParameterTransform::add_serial_parameters(PriorResolver& resolver) {
  for (Index i = 0; i < model_.parameterization().serial_parameter_count(); ++i) {
    if (structure_.is_log_sd(i)) {
      add_scale_parameter(resolver, structure_.get_parameter_name(i));
    } else {
      entries_.push_back({serial::resolve_prior(resolver, structure_, i), Role::kIdentity});
    }
  }
}

double ParameterTransform::compute_log_reported_sd(const VectorView& phi) const {
  return has_prior_on_reported_sd_ ? std::log(report_parameters(structure_, phi, false).front().value) / 2 : 0;
}

double ParameterTransform::set_point(const Vector& coordinates) {
  double log_prior = 0;
  for (Index i = 0; i < size(); ++i) {
    const auto& [prior, role, power] = entries_[i];
    const Prior::Point point =
        std::visit([&](const auto& coordinate_prior) { return coordinate_prior.evaluate(coordinates[i]); }, prior);
    log_prior += point.log_density;
    prior_derivatives_[i] = point.log_density_derivative;
    relative_values_[i] = point.value;
    derivatives_[i] = point.derivative;
    if (role == Role::kStandardDeviation || role == Role::kRatio) {
      relative_values_[i] = power * std::log(point.value);
      derivatives_[i] *= power / point.value;
    } else if (role == Role::kCorrelation) {
      relative_values_[i] = std::atanh(point.value);
      derivatives_[i] /= (1 - point.value) * (1 + point.value);
    }
  }

  const Index serial_parameter_count = first_group_ - first_phi_;
  const double log_sigma = relative_values_[first_group_] -
                           compute_log_reported_sd(relative_values_.segment(first_phi_, serial_parameter_count));
  for (Index i = 0; i < size(); ++i)
    relative_values_[i] -= entries_[i].role == Role::kStandardDeviation ? log_sigma : 0;
  relative_values_[first_group_] = log_sigma;

  const Index effect_count = model_.effect_count();
  if (!pairs_.empty() || correlation_.root.rows() != effect_count) {
    for (Index i = effect_count; const auto [row, column] : pairs_)
      partials_[CorrelationRoot::index(row, column)] = relative_values_[i++];
    correlation_ = CorrelationRoot(effect_count, partials_);
  }
  prior_factor_ = correlation_.root.transpose();
  for (Index a = 0; a < effect_count; ++a) prior_factor_.row(a) *= std::exp(relative_values_[a]);
  factor_.noalias() = to_basis_.lazyProduct(prior_factor_);
  components_.g.noalias() = factor_.lazyProduct(factor_.transpose());
  components_.phi = relative_values_.segment(first_phi_, serial_parameter_count);
  components_.white_variance =
      structure_.compute_white_variance(components_.phi, white_gradient_.setZero(serial_parameter_count));
  if (model_.parameterization().has_nugget())
    components_.white_variance += std::exp(2 * relative_values_[first_phi_ - 1]);
  for (Index i = first_group_ + 1; i < size(); ++i)
    components_.ratios[i - first_group_] = std::exp(relative_values_[i]);
  return log_prior;
}

void ParameterTransform::compute_gradient(const Components& derivatives, double log_scale_derivative, Vector& result) {
  // The gradient is first computed with respect to `relative_values_`, and then converted by the chain rule.
  const Index effect_count = model_.effect_count(), serial_parameter_count = first_group_ - first_phi_;
  result.resize(size());
  const Matrix partial_product = derivatives.g.lazyProduct(factor_),
               factor_gradient = 2 * to_basis_.transpose().lazyProduct(partial_product);
  Vector partial_correlation_gradient(partials_.size());
  for (Index a = 0; a < effect_count; ++a) {
    result[a] = factor_gradient.row(a).dot(prior_factor_.row(a));
    correlation_.for_each_derivative(a, factor_gradient.row(a), [&](Index b, double derivative) {
      partial_correlation_gradient[CorrelationRoot::index(a, b)] = derivative * std::exp(relative_values_[a]);
    });
  }
  for (Index i = effect_count; const auto [row, column] : pairs_)
    result[i++] = partial_correlation_gradient[CorrelationRoot::index(row, column)];
  if (model_.parameterization().has_nugget())
    result[first_phi_ - 1] = 2 * derivatives.white_variance * std::exp(2 * relative_values_[first_phi_ - 1]);
  result.segment(first_phi_, serial_parameter_count) = derivatives.phi + derivatives.white_variance * white_gradient_;
  result.tail(size() - first_group_) = derivatives.ratios;

  double log_sigma_derivative = 2 * log_scale_derivative;
  for (Index i = 0; i < size(); ++i)
    log_sigma_derivative -= entries_[i].role == Role::kStandardDeviation && i != first_group_ ? result[i] : 0;
  result[first_group_] = log_sigma_derivative;
  if (has_prior_on_reported_sd_ && serial_parameter_count > 0) {
    const auto evaluate_log_sd = [&](double step) {
      return compute_log_reported_sd((components_.phi.array() + step).matrix());
    };
    result[first_phi_] -= log_sigma_derivative *
                          (evaluate_log_sd(kReportedSdStep) - evaluate_log_sd(-kReportedSdStep)) /
                          (2 * kReportedSdStep);
  }
  result = result.cwiseProduct(derivatives_) - 2 * prior_derivatives_;
}

Vector ParameterTransform::compute_x() const {
  const double nugget = model_.parameterization().has_nugget() ? std::exp(relative_values_[first_phi_ - 1]) : 0;
  return model_.parameterization().make_point(to_lower_triangular(factor_), nugget, components_.phi,
                                              components_.ratios);
}

Vector ParameterTransform::make_start_near(const covariance::Parameters& estimate) const {
  // A small fraction of the total error variance is added to every variance, and phi is moved off any plateau.
  const Components components = model_.parameterization().to_components(estimate.x);
  const Index effect_count = model_.effect_count(), serial_parameter_count = first_group_ - first_phi_;
  const double nugget = model_.parameterization().get_nugget_variance(estimate.x),
               variance_offset = 0.003 * (1 + nugget);
  Vector phi = components.phi;
  for (Index i = 0; i < serial_parameter_count; ++i) {
    if (std::abs(phi[i]) > 8) phi[i] = std::copysign(3, phi[i]);
  }
  const Matrix basis_factor =
      compute_cholesky(components.g + variance_offset * Matrix::Identity(effect_count, effect_count));
  Matrix factor = to_lower_triangular(to_basis_.triangularView<Eigen::Upper>().solve(basis_factor));
  for (Index a = 0; a < effect_count; ++a) factor.col(a) *= std::copysign(1.0, factor(a, a));

  Vector relative_values(size());
  relative_values.head(effect_count) = factor.rowwise().norm().array().log();
  const Vector partials = CorrelationRoot::to_parameters(factor);
  for (Index i = effect_count; const auto [row, column] : pairs_)
    relative_values[i++] = partials[CorrelationRoot::index(row, column)];
  if (model_.parameterization().has_nugget()) relative_values[first_phi_ - 1] = std::log(nugget + variance_offset) / 2;
  relative_values.segment(first_phi_, serial_parameter_count) = phi;
  relative_values.tail(components.ratios.size()) = components.ratios.array().log();
  relative_values[first_group_] = std::log(std::max(1.0, variance_offset)) / 2 + compute_log_reported_sd(phi);

  Vector coordinates(size());
  for (Index i = 0; i < size(); ++i) {
    const auto& [prior, role, power] = entries_[i];
    double value = relative_values[i];
    if (role == Role::kStandardDeviation) value += std::log(estimate.scale) / 2;
    if (role == Role::kStandardDeviation || role == Role::kRatio) value = std::exp(value / power);
    if (role == Role::kCorrelation) value = std::tanh(value);
    coordinates[i] =
        std::visit([&](const auto& coordinate_prior) { return coordinate_prior.to_coordinate(value); }, prior);
  }
  return coordinates;
}

}  // namespace longcop::mixed
