#include "longcop/covariance/specified.hpp"

#include <cmath>

#include "longcop/covariance/report.hpp"
#include "longcop/math/linalg.hpp"

namespace longcop::covariance {
namespace {

using serial::ParameterKind, serial::ReportedParameter;

/// Returns the reported parameters, without the trailing ones that are functions of the others.
std::vector<ReportedParameter> list_specified_parameters(const CovarianceModel& model) {
  const Parameterization& parameterization = model.parameterization();
  const Vector x = parameterization.make_generic_point();
  std::vector<ReportedParameter> parameters = report_variances(model, {x, 1});
  const Index serial_report_count =
      std::ssize(report_parameters(parameterization.structure(), parameterization.get_serial_part(x), false));
  parameters.resize(
      std::ssize(parameters) -
      std::max<Index>(serial_report_count - parameterization.serial_parameter_count() - has_structure_variances(model),
                      0));
  return parameters;
}

void check_range(const ReportedParameter& parameter, double value, bool allows_zero) {
  if (parameter.kind == ParameterKind::kCovariance) return;
  if (parameter.kind == ParameterKind::kCorrelation ? std::abs(value) < 1 : value > 0 || (allows_zero && value == 0))
    return;
  const char* requirement = parameter.kind == ParameterKind::kCorrelation ? "lie between -1 and 1"
                            : allows_zero                                 ? "not be negative"
                                                                          : "be positive";
  throw ModelError(format_message(parameter.name, " must ", requirement, ", but it is ", value, "."));
}

/// Returns the Cholesky factor of the positive semidefinite `remainder`, with a zero column for each zero pivot.
Matrix compute_semidefinite_root(Matrix remainder) {
  const double tolerance = 1e-12 * remainder.lpNorm<Eigen::Infinity>();
  Matrix root = Matrix::Zero(remainder.rows(), remainder.cols());
  for (Index j = 0; j < remainder.cols(); ++j) {
    if (remainder(j, j) <= tolerance) continue;
    root.col(j).tail(remainder.rows() - j) = remainder.col(j).tail(remainder.rows() - j) / std::sqrt(remainder(j, j));
    remainder -= root.col(j) * root.col(j).transpose();
  }
  if (remainder.lpNorm<Eigen::Infinity>() > 1e5 * tolerance)
    throw ModelError("The random effects' covariances are too large for their variances.");
  return root;
}

/// Returns `values`, the leading parameters of `reports`, with each variance replaced by its log ratio to the first.
Vector to_scale_free_values(const std::vector<ReportedParameter>& reports, const Vector& values) {
  Vector scale_free = values;
  for (Index i = 0; i < scale_free.size(); ++i) {
    if (reports[i].kind == ParameterKind::kVariance) scale_free[i] = std::log(values[i] / values[0]);
  }
  return scale_free;
}

/// Converts the structure's reported `values` to phi. It uses `Structure::to_phi` if there is one parameter, and damped
/// Gauss-Newton steps otherwise.
Vector to_phi(const serial::Structure& structure, const Vector& values) {
  Vector phi = structure.list_starts().front();
  if (phi.size() == 0) return phi;
  const std::vector<ReportedParameter> reports = report_parameters(structure, phi, false);
  const auto compute_residuals = [&](const Vector& trial_phi) -> Vector {
    const std::vector<ReportedParameter> trial_reports = report_parameters(structure, trial_phi, false);
    return to_scale_free_values(reports,
                                Vector::NullaryExpr(values.size(), [&](Index i) { return trial_reports[i].value; })) -
           to_scale_free_values(reports, values);
  };
  if (const double direct_phi = structure.to_phi(values[values.size() - 1]);
      phi.size() == 1 && std::isfinite(direct_phi)) {
    phi[0] = direct_phi;
    if (compute_residuals(phi).norm() < 1e-8 * (1 + std::abs(values[values.size() - 1]))) return phi;
  }
  const Box box = structure.compute_bounds();
  for (int iteration = 0; iteration < 100; ++iteration) {
    const Vector residuals = compute_residuals(phi);
    if (residuals.norm() < 1e-10) return phi;
    Matrix jacobian(residuals.size(), phi.size());
    for (Index j = 0; j < phi.size(); ++j)
      jacobian.col(j) = (compute_residuals(phi + 1e-7 * Vector::Unit(phi.size(), j)) - residuals) / 1e-7;
    Matrix normal_matrix = jacobian.transpose() * jacobian + 1e-10 * Matrix::Identity(phi.size(), phi.size());
    Vector step = jacobian.transpose() * residuals;
    if (!compute_cholesky_in_place(normal_matrix)) break;
    solve_cholesky(normal_matrix, step);
    phi = (phi - step / std::max(1.0, 2 * step.lpNorm<Eigen::Infinity>())).cwiseMax(box.lower).cwiseMin(box.upper);
  }
  throw ModelError("The specified correlations are not possible together at these visits.");
}

}  // namespace

std::vector<std::string> list_parameter_names(const CovarianceModel& model) {
  std::vector<std::string> names;
  for (const ReportedParameter& parameter : list_specified_parameters(model)) names.push_back(parameter.name);
  return names;
}

Parameters resolve_parameters(const CovarianceModel& model, const Vector& values) {
  const std::vector<ReportedParameter> parameters = list_specified_parameters(model);
  if (values.size() != std::ssize(parameters))
    throw ModelError(format_message("values has length ", values.size(), "; expected ", parameters.size(),
                                    ", one per covariance parameter."));
  Index position = 0;
  const auto read_next_value = [&](bool allows_zero) {
    return check_range(parameters[position], values[position], allows_zero), values[position++];
  };

  Matrix effects_covariance = Matrix::Zero(model.effect_count(), model.effect_count());
  for (Index i = 0; i < effects_covariance.rows(); ++i) effects_covariance(i, i) = read_next_value(true);
  for (const auto& [first_effect, term_size, grouping] : model.random_terms()) {
    for (Index i = first_effect; i < first_effect + term_size; ++i) {
      for (Index j = i + 1; j < first_effect + term_size; ++j)
        effects_covariance(i, j) = effects_covariance(j, i) = read_next_value(true);
    }
  }
  const bool is_ratio = has_structure_variances(model);
  Vector group_variances = Vector::Ones(std::max<Index>(std::ssize(model.specification().levels), 1));
  for (Index group = is_ratio; group < group_variances.size(); ++group) group_variances[group] = read_next_value(false);
  const double nugget = model.specification().nugget ? read_next_value(true) : 0;
  Vector serial_values(values.size() - position);
  for (double& value : serial_values) value = read_next_value(false);

  const serial::Structure& structure = model.structure();
  const Vector phi = to_phi(structure, serial_values);
  const double scale =
      is_ratio ? serial_values[0] / report_parameters(structure, phi, false).front().value : group_variances[0];
  Matrix inverse_basis = model.effect_basis().transpose();
  invert_lower_in_place(inverse_basis);
  const Matrix factor =
      compute_semidefinite_root(inverse_basis.transpose() * Matrix(effects_covariance * inverse_basis) / scale);
  return {model.parameterization().make_point(factor, std::sqrt(nugget / scale), phi,
                                              (group_variances / group_variances[0]).cwiseSqrt()),
          scale};
}

}  // namespace longcop::covariance
