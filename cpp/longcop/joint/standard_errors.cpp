#include "longcop/joint/standard_errors.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/copula/link.hpp"
#include "longcop/joint/sandwich.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::joint {
namespace {

/// The finite-difference step in the link, and the relative one in tau.
constexpr double kMeasureStep = 1e-4;

Vector compute_taus(const copula::Copula& copula, const Vector& links) {
  return copula::Link(copula.family()).to_thetas(links).unaryExpr([&](double theta) {
    return check_interrupt(), copula.compute_measure(copula::Measure::kTau, theta);
  });
}

void check_se_count(const Vector& estimates, const Vector& standard_errors) {
  if (estimates.size() != standard_errors.size())
    throw DataError(
        format_message("There are ", estimates.size(), " estimates and ", standard_errors.size(), " standard errors."));
}

}  // namespace

Vector compute_contrast_se(const Matrix& covariance, const Matrix& flat, Index cluster_count, const Matrix& contrasts) {
  const Index column_count = contrasts.cols();
  if (covariance.rows() != column_count || covariance.cols() != column_count || flat.rows() != column_count)
    throw DataError(format_message("The contrasts have ", column_count, " columns; expected ", covariance.rows(), "."));
  const Matrix products = contrasts * covariance, boundary_parts = contrasts * flat;
  Vector standard_errors(contrasts.rows());
  for (Index i = 0; i < contrasts.rows(); ++i) {
    const bool is_undefined =
        cluster_count < 2 || boundary_parts.row(i).squaredNorm() > 1e-6 * contrasts.row(i).squaredNorm();
    standard_errors[i] = is_undefined ? kNaN : std::sqrt(std::max(products.row(i).dot(contrasts.row(i)), 0.0));
  }
  return standard_errors;
}

Vector compute_tau_se(const copula::Copula& copula, const Vector& links, const Vector& link_se) {
  check_se_count(links, link_se);
  const Eigen::ArrayXd tau = compute_taus(copula, links);
  const Eigen::ArrayXd derivatives = (compute_taus(copula, links.array() + kMeasureStep).array() - tau) / kMeasureStep;
  return (tau.abs() > copula::kMaxFittedTau - 1e-9).select(kNaN, derivatives.abs() * link_se.array());
}

Vector compute_measure_se(const copula::Copula& copula, std::optional<copula::Measure> measure, const Vector& tau,
                          const Vector& tau_se) {
  check_se_count(tau, tau_se);
  const auto evaluate = [&](double value) {
    const double theta = copula.theta_from_tau(value);
    return measure ? copula.compute_measure(*measure, theta) : theta;
  };
  Vector standard_errors = tau_se;
  for (Index i = 0; i < tau.size(); ++i) {
    if (std::isnan(tau_se[i])) continue;
    check_interrupt();
    // This step keeps the sign of tau, and keeps its magnitude below 1.
    const double step = kMeasureStep * std::max(std::abs(tau[i]), 1e-6) * (1 - std::abs(tau[i]));
    standard_errors[i] *= std::abs((evaluate(tau[i] + step) - evaluate(tau[i] - step)) / (2 * step));
  }
  return standard_errors;
}

LevelStandardErrors compute_level_se(const Model& model, const copula::Fitter& fitter, const copula::Fit& fit,
                                     int threads) {
  Influence influence(model, threads);
  const Sandwich estimate = compute_sandwich(model, influence, fitter, fit, threads);
  Matrix contrasts = Matrix::Identity(model.level_count(), estimate.effects.cols());
  if (model.is_regression()) contrasts.setZero().leftCols(model.coordinate_count()) = model.rows();
  const Vector link_se = compute_contrast_se(estimate.effects.transpose() * estimate.effects, estimate.flat,
                                             model.cluster_count(), contrasts);
  const copula::Copula copula = fitter.make_copula(fit.df);
  const Vector links = compute_level_links(model, copula, fit), tau_se = compute_tau_se(copula, links, link_se);
  return {compute_measure_se(copula, std::nullopt, compute_taus(copula, links), tau_se), tau_se};
}

}  // namespace longcop::joint
