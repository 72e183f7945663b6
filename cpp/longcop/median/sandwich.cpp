#include "longcop/median/sandwich.hpp"

#include <algorithm>

#include "longcop/math/linalg.hpp"
#include "longcop/median/rounding.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::median {
namespace {

/// The limits on the bandwidth: the maximum fraction of rows that determines it, and its minimum relative to the
/// largest absolute residual.
constexpr double kMaxRowFraction = 0.9, kMinRelativeBandwidth = 1e-9;
/// A residual below this fraction of the bandwidth counts as 0.
constexpr double kInterpolationTolerance = 1e-6;

/// Returns the bandwidth of the normal kernel that estimates the error density at the median.
double compute_kernel_bandwidth(const Vector& residuals, const VectorView& y, Index coefficient_count,
                                Index subject_count) {
  constexpr double kNormalQuantile = 1.959963984540054;
  const auto row_count = static_cast<double>(y.size());
  // This is the Hall-Sheather bandwidth as a fraction of the rows. Rows within a subject are correlated, so the sample
  // size is the geometric mean of the row and subject counts.
  const double row_fraction = std::min(2 * std::cbrt(kNormalQuantile * kNormalQuantile * 0.75 / kPi /
                                                     std::sqrt(row_count * static_cast<double>(subject_count))),
                                       kMaxRowFraction);
  Vector absolute_residuals = residuals.cwiseAbs();
  // An L1 fit interpolates `coefficient_count` rows, so skip that many zero residuals.
  const auto quantile = absolute_residuals.begin() + coefficient_count +
                        static_cast<Index>(row_fraction * static_cast<double>(y.size() - coefficient_count));
  std::nth_element(absolute_residuals.begin(), quantile, absolute_residuals.end());
  return std::max({*quantile / std::numbers::sqrt2, detect_resolution(y) / 2,
                   kMinRelativeBandwidth * absolute_residuals.maxCoeff()});
}

Matrix compute_gram(const Matrix& rows) {
  Matrix lower_triangle = Matrix::Zero(rows.cols(), rows.cols());
  add_gram(rows, lower_triangle);
  return lower_triangle.selfadjointView<Eigen::Lower>();
}

/// Computes the sandwich root for rows sorted by cluster. Cluster i has the rows in [offsets[i], offsets[i + 1]).
Matrix compute_sandwich_root_from_sorted_rows(const MatrixView& x, const VectorView& y, const Vector& beta,
                                              const Matrix& basis, const IndexMap& offsets) {
  const Index row_count = y.size(), coefficient_count = x.cols(), subject_count = offsets.size() - 1;
  if (subject_count <= 2)
    throw DataError(format_message("Cluster-robust standard errors need more than ", subject_count, " subjects."));
  if (coefficient_count == 0) return {};
  const Vector residuals = y - x * beta;
  const double bandwidth = compute_kernel_bandwidth(residuals, y, coefficient_count, subject_count);
  const Matrix to_beta = basis.topLeftCorner(coefficient_count, coefficient_count);
  Matrix orthonormal_x = x * to_beta;
  Eigen::ArrayXd density =
      ((residuals / bandwidth).array().square().min(50.0) / -2).exp() / (bandwidth * std::sqrt(2 * kPi));
  const Vector signs =
      (residuals.array().abs() < kInterpolationTolerance * bandwidth).select(0, residuals.array().sign() / 2);

  Matrix column_sums(subject_count, coefficient_count), scores(subject_count, coefficient_count),
      meat = Matrix::Zero(coefficient_count, coefficient_count);
  Eigen::ArrayXd row_counts(subject_count), squared_leverage(subject_count);
  double sign_cross_product = -signs.squaredNorm();
  const double mean_density = density.mean();
  for (Index i = 0; i < subject_count; ++i) {
    const Index first_row = offsets[i], visit_count = offsets[i + 1] - first_row;
    row_counts[i] = static_cast<double>(visit_count);
    column_sums.row(i) = orthonormal_x.middleRows(first_row, visit_count).colwise().sum();
    scores.row(i) =
        signs.segment(first_row, visit_count).transpose().lazyProduct(orthonormal_x.middleRows(first_row, visit_count));
    sign_cross_product += std::pow(signs.segment(first_row, visit_count).sum(), 2);
    // If a subject is the only one with some factor level, that level's coefficient fits the subject, whose residuals
    // are then uninformative about its error. Shrink its density toward the mean density by its squared leverage.
    squared_leverage[i] =
        std::pow(column_sums.row(i).squaredNorm() / (static_cast<double>(row_count) * row_counts[i]), 2);
    density.segment(first_row, visit_count) +=
        squared_leverage[i] * (mean_density - density.segment(first_row, visit_count));
  }
  for (Index row = 0; row < row_count; ++row) {
    // An interpolated row could have either sign, so it contributes the variance 1 / 4.
    if (signs[row] == 0) meat.noalias() += orthonormal_x.row(row).transpose().lazyProduct(orthonormal_x.row(row)) / 4;
  }
  const double sign_covariance =
      std::max(sign_cross_product / std::max((row_counts * (row_counts - 1)).sum(), 1.0), 0.0);
  column_sums.array().colwise() *=
      (squared_leverage * (row_counts - 1) / row_counts * (sign_covariance + 1 / (4 * row_counts))).sqrt().eval();
  meat += compute_gram(scores) + compute_gram(column_sums);

  orthonormal_x.array().colwise() *= density.sqrt().eval();
  const double small_sample_factor = static_cast<double>(subject_count) / static_cast<double>(subject_count - 1);
  return to_beta * compute_symmetric_power(compute_gram(orthonormal_x), -1) *
         compute_symmetric_root(small_sample_factor * meat);
}

}  // namespace

Matrix compute_sandwich_root(const MatrixView& x, const VectorView& y, const Vector& beta, const Matrix& basis,
                             const IndexMap& series_offsets, const panel::GroupingFactor& clusters) {
  if (clusters.is_identity()) return compute_sandwich_root_from_sorted_rows(x, y, beta, basis, series_offsets);
  const panel::RowOrder order = clusters.order_rows(series_offsets);
  return compute_sandwich_root_from_sorted_rows(Matrix(x(order.rows, Eigen::all)), Vector(y(order.rows)), beta, basis,
                                                as_map(order.offsets));
}

}  // namespace longcop::median
