#include "longcop/math/padded.hpp"

#include <cmath>
#include <utility>

#include "longcop/math/linalg.hpp"

namespace longcop {
namespace {

/// Inverts `matrix` in place and returns its log-determinant. Applying the sweep operator to every pivot gives minus
/// the inverse. Each update writes whole columns, with a mask for the pivot's row, because a scalar store to that row
/// would stall the next vector load.
template <Index kRowCount>
double sweep_pivots(MatrixRef matrix) {
  using Column = Eigen::Array<double, kRowCount, 1>;
  const auto column = [&](Index j) { return Eigen::Map<Column>(&matrix(0, j)); };
  const Column row_indices = Column::LinSpaced(0, kRowCount - 1);
  double log_determinant = 0, product = 1;
  for (Index k = 0; k < matrix.cols(); ++k) {
    const Column pivot_column = column(k), mask = (row_indices - static_cast<double>(k)).abs().min(1.0);
    if (!(pivot_column[k] > 0)) return kNaN;
    product *= pivot_column[k];
    if (k % 8 == 7) log_determinant += std::log(std::exchange(product, 1));
    const Column multipliers = (pivot_column * mask + (mask - 1)) * (1 / pivot_column[k]);
    for (Index j = 0; j < matrix.cols(); ++j) column(j) = column(j) * mask - pivot_column[j] * multipliers;
    column(k) = multipliers;
  }
  for (Index j = 0; j < matrix.cols(); ++j) column(j) = -column(j);
  return log_determinant + std::log(product);
}

}  // namespace

double invert_padded(MatrixRef symmetric_matrix) {
  if (symmetric_matrix.rows() == kLanes) return sweep_pivots<kLanes>(symmetric_matrix);
  if (symmetric_matrix.rows() == 2 * kLanes) return sweep_pivots<2 * kLanes>(symmetric_matrix);
  if (symmetric_matrix.rows() == 3 * kLanes) return sweep_pivots<3 * kLanes>(symmetric_matrix);
  auto unpadded_matrix = symmetric_matrix.topRows(symmetric_matrix.cols());
  Matrix root = unpadded_matrix;
  if (!compute_cholesky_in_place(root)) return kNaN;
  const double log_determinant = 2 * root.diagonal().array().log().sum();
  invert_lower_in_place(root);
  unpadded_matrix.noalias() = root.transpose() * root;
  return log_determinant;
}

}  // namespace longcop
