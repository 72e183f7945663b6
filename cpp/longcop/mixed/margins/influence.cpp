#include "longcop/mixed/margins/influence.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/covariance/cholesky.hpp"
#include "longcop/mixed/inference/delta_method.hpp"
#include "longcop/mixed/residuals.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop::mixed {

MixedInfluence::MixedInfluence(const MixedMargin& margin, IndexVector term_of_row, IndexVector cluster_of_series,
                               int threads)
    : margin_(margin),
      design_(margin.fitted().design),
      estimate_(margin.fitted().estimate),
      free_parameters_(margin.free_parameters()),
      coefficient_count_(design_.coefficient_count()),
      free_count_(std::ssize(free_parameters_)),
      term_of_row_(std::move(term_of_row)),
      cluster_of_series_(std::move(cluster_of_series)),
      likelihood_(design_, margin.fitted().reml, threads) {
  likelihood_.load({design_.data().y, Vector()});
  compute_covariance_root();
  log_likelihoods_ = compute_series_log_likelihoods(estimate_);
  if (!margin.diagonal()) {
    differentiate_innovations();
    return;
  }
  const Vector variances = margin.diagonal()->compute_variances(estimate_);
  inverse_sds_ = variances.cwiseSqrt().cwiseInverse();
  derivatives_ =
      (-0.5 * variances.cwiseInverse()).asDiagonal() * margin.diagonal()->differentiate(estimate_, free_parameters_);
}

void MixedInfluence::add_effects(const margin::SumDerivatives& derivatives, MatrixRef by_cluster) {
  const Matrix directions = covariance_root_.transpose() * compute_sum_gradients(derivatives);
  // One pass over the rows for each sum, or else one for each column of the root.
  const bool by_sum = directions.cols() <= directions.rows();
  for (Index j = 0; j < std::min(directions.cols(), directions.rows()); ++j) {
    const Vector effects =
        differentiate_series_log_likelihoods(by_sum ? Vector(directions.col(j)) : Vector::Unit(directions.rows(), j));
    for (Index sum = by_sum ? j : 0; sum < (by_sum ? j + 1 : directions.cols()); ++sum) {
      const double weight = by_sum ? 1 : directions(j, sum);
      for (Index i = 0; weight != 0 && i < effects.size(); ++i)
        by_cluster(cluster_of_series_[i], sum) += weight * effects[i];
    }
  }
}

// Given the covariance parameters, the scale and beta are orthogonal, and both follow those parameters along the
// profile.
void MixedInfluence::compute_covariance_root() {
  likelihood_.set_point(estimate_.x);
  Vector beta;
  Matrix beta_root, profile_steps = Matrix::Zero(parameter_count(), free_count_);
  likelihood_.compute_beta_distribution(estimate_.scale, beta, beta_root);
  const DeltaMethod delta_method = build_delta_method(likelihood_, estimate_.x, free_parameters_);
  for (Index j = 0; j < free_count_; ++j) {
    const Estimate &central_estimate = delta_method.points[0].estimate,
                   &perturbed_estimate = delta_method.points[1 + j].estimate;
    profile_steps.col(j) << std::log(perturbed_estimate.scale / central_estimate.scale),
        perturbed_estimate.beta - central_estimate.beta, (perturbed_estimate.x - central_estimate.x)(free_parameters_);
  }
  covariance_root_.setZero(parameter_count(), 1 + coefficient_count_ + delta_method.whitening.rows());
  covariance_root_(0, 0) = std::sqrt(2 / delta_method.residual_df);
  covariance_root_.block(1, 1, coefficient_count_, coefficient_count_) = beta_root;
  covariance_root_.rightCols(delta_method.whitening.rows()) = profile_steps * delta_method.whitening.transpose();
}

void MixedInfluence::differentiate_innovations() {
  constexpr double kStep = 1e-6;
  const CovarianceModel& model = design_.covariance_model();
  const Components components = model.parameterization().to_components(estimate_.x);
  derivatives_.resize(design_.row_count(), coefficient_count_ + free_count_);
  auto beta_derivatives = derivatives_.leftCols(coefficient_count_);
  beta_derivatives = design_.data().x / -std::sqrt(estimate_.scale);
  likelihood_.whiten(components, beta_derivatives);
  adjust_for_ties(model, components, beta_derivatives);
  adjust_for_ties(model, components, whitened_);
  const Vector residuals = (design_.data().y - compute_marginal_means(design_, estimate_)) / std::sqrt(estimate_.scale);
  for (Index j = 0; j < free_count_; ++j) {
    const Components perturbed_components = model.parameterization().to_components(
        estimate_.x + kStep * Vector::Unit(estimate_.x.size(), free_parameters_[j]));
    auto column = derivatives_.col(coefficient_count_ + j);
    likelihood_.whiten(perturbed_components, column = residuals);
    adjust_for_ties(model, perturbed_components, column);
    column = (column - whitened_) / kStep;
  }
}

void MixedInfluence::fill_score_jacobian(Index first_row, Index row_count, Matrix& jacobian) const {
  const auto scores = margin_.normal_scores().upper().segment(first_row, row_count);
  jacobian.resize(row_count, parameter_count());
  jacobian.col(0) = -scores / 2;
  if (!margin_.diagonal()) {
    jacobian.rightCols(coefficient_count_ + free_count_) = derivatives_.middleRows(first_row, row_count);
    return;
  }
  const auto entries = margin_.diagonal()->entry_of_row().segment(first_row, row_count);
  jacobian.middleCols(1, coefficient_count_) =
      Vector(-inverse_sds_(entries)).asDiagonal() * design_.data().x.middleRows(first_row, row_count);
  for (Index j = 0; j < free_count_; ++j) {
    for (Index i = 0; i < row_count; ++i)
      jacobian(i, 1 + coefficient_count_ + j) = scores[i] * derivatives_(entries[i], j);
  }
}

Matrix MixedInfluence::compute_sum_gradients(const margin::SumDerivatives& derivatives) const {
  constexpr Index kChunkSize = 256;
  const Index dense_count = derivatives.dense.cols();
  Matrix gradients = Matrix::Zero(parameter_count(), derivatives.group_count + dense_count), jacobian, weights;
  for (Index first_row = 0; first_row < design_.row_count(); first_row += kChunkSize) {
    check_interrupt();
    const auto terms = term_of_row_.segment(first_row, std::min(kChunkSize, design_.row_count() - first_row));
    fill_score_jacobian(first_row, terms.size(), jacobian);
    weights.resize(terms.size(), dense_count);
    for (Index c = 0; c < dense_count; ++c)
      weights.col(c) = terms.unaryExpr([&](Index term) { return term < 0 ? 0.0 : derivatives.dense(term, c); });
    gradients.rightCols(dense_count).noalias() += jacobian.transpose().lazyProduct(weights);
    for (Index i = 0; derivatives.group_count > 0 && i < terms.size(); ++i) {
      if (terms[i] >= 0)
        gradients.col(derivatives.group_of_term[terms[i]]) +=
            derivatives.grouped[terms[i]] * jacobian.row(i).transpose();
    }
  }
  return gradients;
}

Vector MixedInfluence::compute_series_log_likelihoods(const Estimate& estimate) {
  whitened_ = design_.data().y / std::sqrt(estimate.scale);
  whitened_.noalias() -= design_.data().x * (estimate.beta / std::sqrt(estimate.scale));
  Vector deviances = likelihood_.whiten(design_.parameterization().to_components(estimate.x), whitened_);
  const double log_scale = std::log(estimate.scale / estimate_.scale);
  for (Index i = 0; i < deviances.size(); ++i) {
    for (Index row = design_.first_row(i); row < design_.first_row(i + 1); ++row)
      deviances[i] += log_scale + whitened_[row] * whitened_[row];
  }
  return deviances /= -2;
}

Vector MixedInfluence::differentiate_series_log_likelihoods(const Vector& standardized) {
  const Vector direction = covariance_root_ * standardized;
  // The step is 1e-3 standard errors, but at most 1e-5 in x, since a standard error is large where the likelihood is
  // flat.
  const double inverse_step = std::max(
      1e3 * standardized.norm(), free_count_ > 0 ? 1e5 * direction.tail(free_count_).lpNorm<Eigen::Infinity>() : 0);
  if (inverse_step == 0) return Vector::Zero(log_likelihoods_.size());
  Estimate perturbed_estimate{{estimate_.x, estimate_.scale * std::exp(direction[0] / inverse_step)},
                              estimate_.beta + direction.segment(1, coefficient_count_) / inverse_step};
  perturbed_estimate.x(free_parameters_) += direction.tail(free_count_) / inverse_step;
  const Vector differences = (compute_series_log_likelihoods(perturbed_estimate) - log_likelihoods_) * inverse_step;
  // REML's determinant term belongs to no single series. Centring distributes it equally, so that the sum is 0.
  return differences.array() - differences.mean();
}

}  // namespace longcop::mixed
