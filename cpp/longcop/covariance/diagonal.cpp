#include "longcop/covariance/diagonal.hpp"

namespace longcop::covariance {

VarianceDiagonal::VarianceDiagonal(const CovarianceModel& model) : model_(model), entry_of_row_(model.row_count()) {
  std::vector<Index> rows, first_entries;
  for (Index i = 0; i < model.pattern_count(); ++i) {
    const Index subject = model.pattern(i).front();
    first_entries.push_back(std::ssize(rows));
    for (Index t = 0; t < model.visit_count(subject); ++t) rows.push_back(model.first_row(subject) + t);
  }
  for (Index subject = 0; subject < model.series_count(); ++subject) {
    for (Index t = 0; t < model.visit_count(subject); ++t)
      entry_of_row_[model.first_row(subject) + t] = first_entries[model.pattern_index(subject)] + t;
  }
  const IndexMap entry_rows(rows.data(), std::ssize(rows));
  effects_ = model.data().z(entry_rows, Eigen::all);
  if (model.has_groups()) groups_ = model.data().groups(entry_rows);
  times_ = model.structure().is_stationary() ? Vector::Zero(1) : Vector(model.data().schedule.time(entry_rows));
}

void VarianceDiagonal::add_effects(const Matrix& g, VectorRef variances) const {
  const auto z = effects_.array();
  for (Index j = 0; j < g.cols(); ++j) {
    for (Index i = j; i < g.rows(); ++i) variances.array() += (i == j ? 1 : 2) * g(i, j) * z.col(i) * z.col(j);
  }
}

Vector VarianceDiagonal::expand_to_entries(const Vector& by_group) const {
  if (groups_.size() == 0) return Vector::Constant(effects_.rows(), by_group[0]);
  return by_group(groups_);
}

Vector VarianceDiagonal::compute_error_variances(const Parameters& parameters) const {
  const Components components = model_.parameterization().to_components(parameters.x);
  const Vector process_variances = serial::compute_process_values(model_.structure(), components.phi, times_, times_);
  Vector variances = expand_to_entries(parameters.scale * components.ratios.cwiseAbs2());
  if (process_variances.size() == 1) return variances *= process_variances[0] + components.white_variance;
  return variances.array() *= process_variances.array() + components.white_variance;
}

Vector VarianceDiagonal::compute_variances(const Parameters& parameters) const {
  Vector variances = compute_error_variances(parameters);
  add_effects(
      parameters.scale * model_.compute_effects_covariance(model_.parameterization().to_components(parameters.x)),
      variances);
  return variances;
}

Matrix VarianceDiagonal::differentiate(const Parameters& parameters, const std::vector<Index>& indices) const {
  // The components are differentiated by finite differences, whose cost does not depend on the row count. The diagonal
  // is linear in g and in the white-noise variance.
  constexpr double kStep = 1e-7;
  const Components components = model_.parameterization().to_components(parameters.x);
  const Vector error_variances = compute_error_variances(parameters),
               group_scales = expand_to_entries(parameters.scale * components.ratios.cwiseAbs2());
  Vector unscaled_variances(times_.size());
  Matrix jacobian = Matrix::Zero(times_.size(), components.phi.size());
  model_.structure().evaluate_process(components.phi, times_, times_, unscaled_variances, jacobian);
  Matrix derivatives(error_variances.size(), indices.size());
  for (Index j = 0; j < derivatives.cols(); ++j) {
    const Index i = indices[j], serial_index = i - model_.parameterization().root_count();
    Components perturbed_components =
        model_.parameterization().to_components(parameters.x + kStep * Vector::Unit(parameters.x.size(), i));
    unscaled_variances.setConstant((perturbed_components.white_variance - components.white_variance) / kStep);
    if (serial_index >= 0 && serial_index < components.phi.size()) unscaled_variances += jacobian.col(serial_index);
    derivatives.col(j) = unscaled_variances.size() == 1 ? Vector(unscaled_variances[0] * group_scales)
                                                        : Vector(unscaled_variances.cwiseProduct(group_scales));
    if (serial_index >= components.phi.size()) {
      const Vector log_ratio_derivatives = model_.variance_function().differentiate_log_ratios(
          model_.parameterization().get_variance_part(parameters.x), serial_index - components.phi.size());
      derivatives.col(j) += error_variances.cwiseProduct(expand_to_entries(2 * log_ratio_derivatives));
    }
    perturbed_components.g = (perturbed_components.g - components.g) / kStep;
    if (serial_index < 0)
      add_effects(parameters.scale * model_.compute_effects_covariance(perturbed_components), derivatives.col(j));
  }
  return derivatives;
}

Vector compute_error_variances(const CovarianceModel& model, const Parameters& parameters) {
  const VarianceDiagonal diagonal(model);
  return diagonal.expand_to_rows(diagonal.compute_error_variances(parameters));
}

Vector compute_marginal_sds(const CovarianceModel& model, const Parameters& parameters) {
  const VarianceDiagonal diagonal(model);
  return diagonal.expand_to_rows(diagonal.compute_variances(parameters).cwiseSqrt());
}

Vector compute_pair_covariances(const CovarianceModel& model, const Parameters& parameters, const IndexMap& earlier,
                                const IndexMap& later) {
  const Components components = model.parameterization().to_components(parameters.x);
  const auto gather_times = [&](const IndexMap& rows) -> Vector {
    return rows.unaryExpr([&](Index row) { return model.time(row); });
  };
  Vector covariances =
      serial::compute_process_values(model.structure(), components.phi, gather_times(earlier), gather_times(later));
  const Matrix g = model.compute_effects_covariance(components);
  for (Index i = 0; i < covariances.size(); ++i) {
    covariances[i] *= components.ratios[model.group(earlier[i])] * components.ratios[model.group(later[i])];
    covariances[i] += model.data().z.row(earlier[i]).lazyProduct(g).dot(model.data().z.row(later[i]));
  }
  return parameters.scale * covariances;
}

}  // namespace longcop::covariance
