#include "longcop/mixed/likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "longcop/math/linalg.hpp"

namespace longcop::mixed {

Likelihood::Likelihood(const Design& design, bool reml, int threads)
    : design_(design),
      reml_(reml),
      accumulator_(design.covariance_model(), design.column_count(), threads),
      columns_(design.column_count()) {
  for (Index j = 0; j < design.coefficient_count(); ++j) columns_[j] = design.data().x.col(j).data();
}

bool Likelihood::load(const Sample& sample) {
  value_ = kInfinity;
  columns_.back() = sample.y.data();
  weighted_row_count_ = accumulator_.load({columns_, design_.basis(), sample.weights});
  dropped_columns_.clear();
  inestimable_.clear();
  const bool has_variation = sample.weights.size() == 0 || find_aliased_columns();
  coefficient_count_ = design_.coefficient_count() - std::ssize(dropped_columns_);
  return has_variation;
}

bool Likelihood::find_aliased_columns() {
  if (!accumulator_.accumulate(
          design_.parameterization().to_components(design_.parameterization().make_generic_point()), sums_))
    return false;
  // Gaussian elimination proceeds in column order. The basis is triangular, so a column is a combination of the earlier
  // columns in the basis exactly when it is in the data.
  const Index column_count = design_.column_count();
  Matrix schur_complement = sums_.cross_products.selfadjointView<Eigen::Lower>(), combinations = design_.basis();
  const double pivot_tolerance = 1e-11 * schur_complement.diagonal().maxCoeff();
  for (Index j = 0; j < column_count; ++j) {
    if (schur_complement(j, j) <= pivot_tolerance) {
      dropped_columns_.push_back(j);
      continue;
    }
    for (Index later_column = j + 1; later_column < column_count; ++later_column) {
      const double factor = schur_complement(later_column, j) / schur_complement(j, j);
      schur_complement.col(later_column) -= factor * schur_complement.col(j);
      combinations.col(later_column) -= factor * combinations.col(j);
    }
  }
  if (dropped_columns_.empty()) return true;
  // Every coefficient in a linear dependency is inestimable, not only the dropped one. If a factor's reference level is
  // absent, the intercept and the other levels would otherwise silently change their meaning.
  for (Index i = 0; i + 1 < column_count; ++i) {
    const double row_norm = design_.basis().row(i).head(column_count - 1).norm();
    const auto is_involved = [&](Index j) { return std::abs(combinations(i, j)) > 1e-7 * row_norm; };
    if (std::ranges::any_of(dropped_columns_, is_involved)) inestimable_.push_back(i);
  }
  return dropped_columns_.back() != column_count - 1;
}

double Likelihood::evaluate(const Vector& x, std::optional<double> scale, Vector* gradient) {
  const double value = evaluate_components(design_.parameterization().to_components(x), scale, gradient != nullptr);
  x_ = x;
  if (gradient && std::isfinite(value)) {
    *gradient = design_.parameterization().compute_gradient(x, component_gradient());
    if (scale) *gradient = (Vector(x.size() + 1) << *gradient, log_scale_derivative_).finished();
    if (!gradient->allFinite()) return value_ = kInfinity;
  }
  return value;
}

double Likelihood::evaluate_components(const Components& components, std::optional<double> scale,
                                       bool with_derivatives) {
  value_ = kInfinity;
  if (!accumulator_.accumulate(components, sums_)) return value_;

  const Index coefficient_count = design_.coefficient_count();
  Matrix& root = sums_.cross_products;
  for (Index j : dropped_columns_) {
    root.row(j).setZero();
    root.col(j).setZero();
    root(j, j) = 1;
  }
  if (!compute_cholesky_in_place(root)) return value_;
  const double response_scaling = std::pow(design_.basis()(coefficient_count, coefficient_count), 2);
  if (prior_.size() > 0) {
    // The prior is appended as rows by a QR update. If it were added to the cross-products, a precise prior would make
    // the data's contribution vanish in rounding error.
    prior_rows_ = std::sqrt(*scale * response_scaling) * prior_;
    inverse_root_ = root.transpose();
    update_qr_triangle(prior_rows_, inverse_root_);
    root = inverse_root_.transpose();
  }
  const double df = residual_df();
  const double residual_sum_of_squares =
      root(coefficient_count, coefficient_count) * root(coefficient_count, coefficient_count);
  const double variance = scale ? *scale * response_scaling : residual_sum_of_squares / df;
  const double scale_term = scale ? residual_sum_of_squares / variance - df : 0;
  double value = sums_.log_determinant + df * std::log(variance) + scale_term;
  for (Index j = 0; reml_ && j < coefficient_count; ++j) value += std::log(root(j, j) * root(j, j));
  if (!std::isfinite(value)) return value_;
  invert_lower_in_place(root);
  inverse_root_ = root.transpose();
  for (Index j : dropped_columns_) inverse_root_(j, j) = 0;

  if (with_derivatives) {
    // The last column is the residual over its norm; the others carry the derivative of log|X' V^-1 X|.
    Matrix contrasts = inverse_root_.rightCols(reml_ ? coefficient_count + 1 : 1);
    contrasts.rightCols(1) *= std::sqrt(residual_sum_of_squares / variance);
    accumulator_.compute_gradient(components, contrasts);
    log_scale_derivative_ =
        -scale_term + (prior_.size() > 0 ? variance * prior_.lazyProduct(contrasts).squaredNorm() : 0);
  }
  return value_ = value;
}

Estimate Likelihood::compute_estimate() const {
  const Index coefficient_count = design_.coefficient_count();
  const Vector residual = design_.basis() * inverse_root_.col(coefficient_count);
  return {{x_, 1 / (residual[coefficient_count] * residual[coefficient_count] * residual_df())},
          -residual.head(coefficient_count) / residual[coefficient_count]};
}

void Likelihood::compute_beta_distribution(double scale, Vector& mean, Matrix& root) const {
  const Index coefficient_count = design_.coefficient_count();
  const Matrix& basis = design_.basis();
  mean.noalias() = basis.topRows(coefficient_count).lazyProduct(inverse_root_.col(coefficient_count)) /
                   (-basis(coefficient_count, coefficient_count) * inverse_root_(coefficient_count, coefficient_count));
  root.noalias() =
      std::sqrt(scale) * basis.topLeftCorner(coefficient_count, coefficient_count)
                             .lazyProduct(inverse_root_.topLeftCorner(coefficient_count, coefficient_count));
}

double Likelihood::compute_log_likelihood() const {
  const Index coefficient_count = design_.coefficient_count();
  const Vector log_scalings = design_.basis().diagonal().cwiseAbs().array().log();
  const double change_of_basis =
      residual_df() * log_scalings[coefficient_count] + (reml_ ? log_scalings.head(coefficient_count).sum() : 0);
  return change_of_basis - (value_ + residual_df() * (1 + std::log(2 * kPi))) / 2;
}

Matrix Likelihood::compute_beta_covariance() const {
  Vector mean;
  Matrix root;
  compute_beta_distribution(compute_estimate().scale, mean, root);
  return root * root.transpose();
}

}  // namespace longcop::mixed
