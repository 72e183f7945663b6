#pragma once

#include "longcop/math/block.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::median {

/// The prior mean f0 of the absolute error's density: exp(-u), or a density that is flat at 0 and has a heavy tail.
enum class BaseMeasure { kExponential, kHeavy };

/// Returns the log-density of the base measure at `atom`, up to a constant. An atom is the upper bound of a uniform
/// component of f0.
double compute_log_atom_density(BaseMeasure base_measure, double atom);
/// Draws an atom from the base measure.
double draw_atom(BaseMeasure base_measure, Rng& rng);

/// A decreasing density f on the positive numbers. On each piece between consecutive edges, f(u) = constant +
/// base_weight f0(u), and the survival function is S(u) = mass - constant u + base_weight S0(u).
class AbsoluteErrorDensity {
 public:
  /// Returns the Dirichlet-process mixture averaged within `interval_count` intervals of equal probability under the
  /// base measure. With one interval, f equals f0.
  static AbsoluteErrorDensity from_partition(BaseMeasure base_measure, Index interval_count);
  /// Returns the mixture of uniform densities on (0, atoms[i]), which is a step function with no f0 term.
  static AbsoluteErrorDensity from_uniform_mixture(const VectorView& atoms, const VectorView& weights);

  /// Sets the masses of the partition intervals. It applies only to a density made by `from_partition`.
  void set_weights(const VectorView& weights);

  struct Values {
    Block log_density, survival;
    Block log_density_derivative;
    Block u;
    /// Intermediate values for the gradient with respect to the weights.
    Block inverse_density, base_density, base_survival;
    Eigen::Array<Index, kBlockSize, 1> piece;
  };
  void evaluate(const Block& u, Values& values) const;

  /// Adds the gradient of sum(log_density_gradient * log f + survival_gradient * S) with respect to each piece's
  /// constant, mass and base weight to `piece_gradient`.
  static void add_gradient(const Values& values, const Block& log_density_gradient, const Block& survival_gradient,
                           Matrix& piece_gradient);
  /// Converts `piece_gradient` to the gradient with respect to the weights.
  Vector compute_weight_gradient(const Matrix& piece_gradient) const {
    return weights_to_pieces_.transpose() * piece_gradient.reshaped();
  }
  /// The upper bound of the support of f.
  double support_end() const { return has_base_measure_ ? kInfinity : edges_[edges_.size() - 1]; }
  Index piece_count() const { return pieces_.cols(); }

 private:
  BaseMeasure base_measure_ = BaseMeasure::kExponential;
  bool has_base_measure_ = false;
  Vector edges_;
  /// `pieces_` has one column per piece, with its constant, mass and base weight. For a step function, the third row
  /// holds the logarithm of the constant instead.
  Matrix pieces_, weights_to_pieces_;
};

}  // namespace longcop::median
