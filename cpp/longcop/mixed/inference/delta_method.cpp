#include "longcop/mixed/inference/delta_method.hpp"

#include "longcop/math/linalg.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop::mixed {

DeltaMethod build_delta_method(const FittedModel& fitted, const std::vector<Index>& free_parameters, int threads) {
  Likelihood likelihood(fitted.design, fitted.reml, threads);
  likelihood.load({fitted.design.data().y, Vector()});
  return build_delta_method(likelihood, fitted.estimate.x, free_parameters);
}

DeltaMethod build_delta_method(Likelihood& likelihood, const Vector& centre,
                               const std::vector<Index>& free_parameters) {
  constexpr double kStep = 2e-6;
  DeltaMethod result{.points = {}, .whitening = {}, .residual_df = likelihood.residual_df()};
  const auto record_point = [&](const Vector& x) -> Vector {
    check_interrupt();
    Vector gradient = Vector::Zero(x.size());
    likelihood.compute_value(x, &gradient);
    result.points.push_back({likelihood.compute_estimate(), likelihood.compute_beta_covariance()});
    return gradient(free_parameters);
  };

  const Vector centre_gradient = record_point(centre);
  Matrix hessian(free_parameters.size(), free_parameters.size());
  for (Index j = 0; j < hessian.cols(); ++j) {
    Vector x = centre;
    x[free_parameters[j]] += kStep;
    hessian.col(j) = (record_point(x) - centre_gradient) / kStep;
  }
  // The covariance does not change along a flat direction, so its eigenvalue is dropped instead of inverted.
  const auto [eigenvalues, eigenvectors] = compute_eigensystem((hessian + hessian.transpose()) / 2);
  const Index rank = eigenvalues.size() > 0 ? (eigenvalues.array() > 1e-4 + 1e-7 * eigenvalues.maxCoeff()).count() : 0;
  const Vector direction_scales = (2 / eigenvalues.tail(rank).array()).sqrt() / kStep;
  result.whitening = direction_scales.asDiagonal() * eigenvectors.rightCols(rank).transpose();
  return result;
}

Vector compute_satterthwaite_dof(const VectorView& variances, const VectorView& sampling_variances,
                                 double residual_df) {
  return 2 /
         ((variances.array() > 0).select(sampling_variances.array() / variances.array().square(), 0) + 2 / residual_df);
}

Vector DeltaMethod::compute_coefficient_dof() const {
  const Vector centre = points.front().beta_covariance.diagonal();
  Matrix differences(std::ssize(points) - 1, centre.size());
  for (Index i = 0; i < differences.rows(); ++i) differences.row(i) = points[i + 1].beta_covariance.diagonal() - centre;
  return compute_satterthwaite_dof(centre, (whitening * differences).colwise().squaredNorm().transpose(), residual_df);
}

}  // namespace longcop::mixed
