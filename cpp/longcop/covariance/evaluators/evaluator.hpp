#pragma once

#include "longcop/covariance/model.hpp"

namespace longcop::covariance {

/// The columns W whose cross-products are accumulated, and how many times each series counts. All are borrowed.
struct WeightedColumns {
  /// The first element of each column, which has a value for every row of the model.
  std::span<const double* const> columns;
  /// Upper triangular. W is the columns times this matrix.
  const Matrix& basis;
  /// The weight of each series. If empty, every weight is 1.
  VectorView weights;

  double weight(Index series) const { return weights.size() > 0 ? weights[series] : 1; }
};

/// The sufficient statistics of a normal likelihood, summed over series.
struct CrossProducts {
  double log_determinant = 0;
  Matrix cross_products;  // W' V^-1 W, in the lower triangle.

  void reset(Index column_count) {
    log_determinant = 0;
    cross_products.setZero(column_count, column_count);
  }
};

/// Computes the contribution of a group of subjects to the likelihood. Each evaluator is one parallel task.
class LikelihoodEvaluator {
 public:
  virtual ~LikelihoodEvaluator() = default;

  /// Copies the series with a positive weight. The column count is that given at construction.
  virtual void load(const WeightedColumns& sample) = 0;
  /// Adds the loaded series' terms to `sums`. Returns false if a covariance matrix is not positive definite.
  virtual bool add_cross_products(const Components& components, CrossProducts& sums) = 0;
  /// Adds the gradient of log|V| + tr(C' W' V^-1 W C) to `gradient`, for a fixed upper-trapezoidal C = `contrasts`. It
  /// must follow a call of `add_cross_products` with the same `components`.
  virtual void add_gradient(const Components& components, const Matrix& contrasts, Components& gradient) = 0;
  /// Replaces the loaded subjects' rows of `columns` by L^-1 times them, where V = L L', and stores their log|V| in
  /// `log_determinants`. Before the first `load`, it processes every subject.
  virtual void whiten(const Components& components, MatrixRef columns, VectorRef log_determinants) = 0;
};

}  // namespace longcop::covariance
