#include "longcop/math/linalg.hpp"

#include <cmath>

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace longcop {
namespace {
/// Up to this number of columns, Eigen's blocked kernels spend more time packing than multiplying.
constexpr Index kMaxUnblockedSize = 16;
}  // namespace

Eigensystem compute_eigensystem(const Matrix& symmetric_matrix) {
  if (symmetric_matrix.size() == 0) return {};
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric_matrix);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Matrix compute_symmetric_power(const Matrix& positive_definite, double power) {
  const auto [values, vectors] = compute_eigensystem(positive_definite);
  const Matrix scaled_eigenvectors =
      vectors * values.unaryExpr([&](double value) { return std::pow(std::max(value, 0.0), power); }).asDiagonal();
  return scaled_eigenvectors * vectors.transpose();
}

bool compute_cholesky_in_place(MatrixRef matrix) {
  const Index dimension = matrix.rows();
  if (dimension > kMaxUnblockedSize)
    return Eigen::LLT<MatrixRef>(matrix).info() == Eigen::Success && matrix.diagonal().allFinite();
  for (Index j = 0; j < dimension; ++j) {
    double inverse_pivot = 1;
    for (Index i = j; i < dimension; ++i) {
      double sum = matrix(i, j);
      for (Index k = 0; k < j; ++k) sum -= matrix(i, k) * matrix(j, k);
      if (i == j) {
        if (!(sum > 0)) return false;
        inverse_pivot = 1 / std::sqrt(sum);
      }
      matrix(i, j) = sum * inverse_pivot;
    }
  }
  return true;
}

Matrix compute_cholesky(Matrix positive_definite) {
  compute_cholesky_in_place(positive_definite);
  return positive_definite.triangularView<Eigen::Lower>();
}

void invert_lower_in_place(MatrixRef lower_triangle) {
  const Index dimension = lower_triangle.rows();
  if (dimension > 2 * kMaxUnblockedSize) {
    Matrix inverse_matrix = Matrix::Identity(dimension, dimension);
    lower_triangle.triangularView<Eigen::Lower>().solveInPlace(inverse_matrix);
    lower_triangle = inverse_matrix;
    return;
  }
  for (Index i = 0; i < dimension; ++i) {
    const double inverse_pivot = 1 / lower_triangle(i, i);
    for (Index j = 0; j < i; ++j) {
      double sum = 0;
      for (Index k = j; k < i; ++k) sum += lower_triangle(i, k) * lower_triangle(k, j);
      lower_triangle(i, j) = -sum * inverse_pivot;
      lower_triangle(j, i) = 0;
    }
    lower_triangle(i, i) = inverse_pivot;
  }
}

void solve_cholesky(const MatrixView& lower_triangle, VectorRef b) {
  lower_triangle.triangularView<Eigen::Lower>().solveInPlace(b);
  lower_triangle.triangularView<Eigen::Lower>().transpose().solveInPlace(b);
}

void add_gram(const MatrixView& rows, MatrixRef gram) {
  if (rows.cols() > kMaxUnblockedSize) {
    gram.selfadjointView<Eigen::Lower>().rankUpdate(rows.transpose());
    return;
  }
  for (Index j = 0; j < rows.cols(); ++j) {
    for (Index i = j; i < rows.cols(); ++i) gram(i, j) += rows.col(i).dot(rows.col(j));
  }
}

void update_qr_triangle(MatrixRef rows, MatrixRef upper_triangle) {
  for (Index j = 0; j < rows.cols(); ++j) {
    const double squared_norm = rows.col(j).squaredNorm();
    if (squared_norm == 0) continue;
    const double old_pivot = upper_triangle(j, j),
                 new_pivot = -std::copysign(std::sqrt(old_pivot * old_pivot + squared_norm), old_pivot);
    const double reflector_head = old_pivot - new_pivot, factor = 2 / (reflector_head * reflector_head + squared_norm);
    for (Index k = j + 1; k < rows.cols(); ++k) {
      const double projection = factor * (reflector_head * upper_triangle(j, k) + rows.col(j).dot(rows.col(k)));
      upper_triangle(j, k) -= projection * reflector_head;
      rows.col(k) -= projection * rows.col(j);
    }
    upper_triangle(j, j) = new_pivot;
  }
}

}  // namespace longcop
