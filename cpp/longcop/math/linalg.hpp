#pragma once

#include "longcop/math/types.hpp"

/// Eigen's decompositions are slow to compile, so they are instantiated once, inside these functions.
namespace longcop {

struct Eigensystem {
  Vector values;  // The eigenvalues, in ascending order.
  Matrix vectors;
};
Eigensystem compute_eigensystem(const Matrix& symmetric_matrix);

/// Raises a symmetric matrix to `power`. Eigenvalues that rounding has made negative are treated as 0.
Matrix compute_symmetric_power(const Matrix& positive_definite, double power);
inline Matrix compute_symmetric_root(const Matrix& positive_definite) {
  return compute_symmetric_power(positive_definite, 0.5);
}

/// Overwrites the lower triangle of `matrix` with its Cholesky factor. Returns false if it is not positive definite.
bool compute_cholesky_in_place(MatrixRef matrix);

/// Returns the lower Cholesky factor, with zeros above the diagonal. The argument must be positive definite.
Matrix compute_cholesky(Matrix positive_definite);

/// Overwrites a lower-triangular matrix with its inverse, and clears the upper triangle.
void invert_lower_in_place(MatrixRef lower_triangle);

/// Solves L L' x = b, where L is `lower_triangle`, and overwrites `b` with x.
void solve_cholesky(const MatrixView& lower_triangle, VectorRef b);

/// Adds X'X to the lower triangle of `gram`, where X is `rows`.
void add_gram(const MatrixView& rows, MatrixRef gram);

/// Updates R = `upper_triangle` by Householder reflections so that R'R increases by X'X, where X is `rows`. Unlike
/// forming the Gram matrix, this does not square the condition number. `rows` is overwritten.
void update_qr_triangle(MatrixRef rows, MatrixRef upper_triangle);

}  // namespace longcop
