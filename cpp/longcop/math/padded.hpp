#pragma once

#include "longcop/math/block.hpp"

/// Kernels for the many small matrices of a mixed model, for which general routines are dominated by overhead. A padded
/// matrix has zero rows appended, so that its row count is a multiple of `kLanes`.
namespace longcop {

constexpr Index pad_to_lanes(Index rows) { return ceil_divide(rows, kLanes) * kLanes; }

/// Inverts a padded symmetric matrix in place. Returns its log-determinant, or NaN if it is not positive definite.
double invert_padded(MatrixRef symmetric_matrix);

/// Adds `left_matrix` * `right_matrix` to `out`. `left_matrix` and `out` are padded. Rows of `right_matrix` beyond
/// `left_matrix.cols()` are ignored.
inline void add_padded_product(const MatrixView& left_matrix, const MatrixView& right_matrix, MatrixRef out) {
  if (left_matrix.rows() > 4 * kLanes) {
    out.noalias() += left_matrix * right_matrix.topRows(left_matrix.cols());
    return;
  }
  for (Index j = 0; j < right_matrix.cols(); ++j) {
    for (Index i = 0; i < left_matrix.rows(); i += kLanes) {
      Eigen::Map<Lane> target(&out(i, j));
      Lane sum = target;
      for (Index k = 0; k < left_matrix.cols(); ++k)
        sum += Eigen::Map<const Lane>(&left_matrix.coeffRef(i, k)) * right_matrix(k, j);
      target = sum;
    }
  }
}

/// Overwrites `values` with `lower_triangle` * `values`, where `lower_triangle` is a padded lower-triangular matrix.
inline void multiply_lower(const Matrix& lower_triangle, double* values) {
  for (Index first_row = lower_triangle.rows() - kLanes; first_row >= 0; first_row -= kLanes) {
    const Index end_index = std::min(first_row + kLanes, lower_triangle.cols());
    Lane sum = Lane::Zero();
    for (Index k = 0; k < end_index; ++k)
      sum += Eigen::Map<const Lane>(&lower_triangle.coeffRef(first_row, k)) * values[k];
    for (Index i = 0; i < kLanes; ++i) {
      if (first_row + i < end_index) values[first_row + i] = sum[i];
    }
  }
}

}  // namespace longcop
