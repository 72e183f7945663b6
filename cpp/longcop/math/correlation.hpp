#pragma once

#include <cmath>

#include "longcop/math/types.hpp"

namespace longcop {

/// The Cholesky factor of a correlation matrix. For each a > b, the parameter is atanh of the partial correlation of
/// variables a and b given the variables before b. Any real parameters give a positive-definite matrix.
class CorrelationRoot {
 public:
  /// Returns the index of the parameter for variables a > b.
  static constexpr Index index(Index a, Index b) { return a * (a - 1) / 2 + b; }

  CorrelationRoot(Index dimension, const VectorView& parameters)
      : root(Matrix::Zero(dimension, dimension)),
        partials_(dimension, dimension),
        direct_derivatives_(dimension, dimension) {
    for (Index a = 0; a < dimension; ++a) {
      double residual_sd = 1;
      for (Index b = 0; b < a; ++b) {
        const double exp_parameter = std::exp(parameters[index(a, b)]), sech = 2 / (exp_parameter + 1 / exp_parameter);
        partials_(b, a) = (exp_parameter - 1 / exp_parameter) * sech / 2;
        root(b, a) = partials_(b, a) * residual_sd;
        direct_derivatives_(b, a) = sech * sech * residual_sd;
        residual_sd *= sech;
      }
      root(a, a) = residual_sd;
    }
  }

  /// Returns the parameters for the covariance matrix whose lower Cholesky factor is `cholesky_factor`.
  static Vector to_parameters(const Matrix& cholesky_factor) {
    Vector parameters(index(cholesky_factor.rows(), 0));
    for (Index a = 1; a < cholesky_factor.rows(); ++a) {
      for (Index b = 0; b < a; ++b)
        parameters[index(a, b)] =
            std::asinh(cholesky_factor(a, b) / cholesky_factor.row(a).segment(b + 1, a - b).norm());
    }
    return parameters;
  }

  /// For each b < a, calls `callback(b, derivative)` with the derivative of `root.col(a).dot(weights)` with respect to
  /// the parameter at `index(a, b)`.
  template <class Weights, class Callback>
  void for_each_derivative(Index a, const Weights& weights, const Callback& callback) const {
    // For k > b, the derivative of root(k, a) is -partials_(b, a) * root(k, a).
    double tail_sum = root(a, a) * weights[a];
    for (Index b = a - 1; b >= 0; --b) {
      callback(b, direct_derivatives_(b, a) * weights[b] - partials_(b, a) * tail_sum);
      tail_sum += root(b, a) * weights[b];
    }
  }

  /// Column a is row a of the lower-triangular factor.
  Matrix root;

 private:
  Matrix partials_, direct_derivatives_;
};

}  // namespace longcop
