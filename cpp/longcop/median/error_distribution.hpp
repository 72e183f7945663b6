#pragma once

#include <functional>
#include <optional>

#include "longcop/median/absolute_error_density.hpp"

namespace longcop::median {

/// Maps an error e to approximately log(1 + rate e) / rate, which would make a lognormal error symmetric.
/// `tail_parameter` smooths the logarithm's singularity, so that the shorter tail is unbounded.
struct LogTransform {
  double rate, tail_parameter;
};

/// An increasing map T with T(0) = 0 that makes an error symmetric, so that the error's median is 0.
///
/// If `smoothing_width` h is 0, T divides positive errors by gamma and multiplies negative errors by gamma. Otherwise T
/// has two steps, each with derivative 1 at 0, which separates the scale from the skewness. `log_transform` maps e to
/// v, and then T = v - tanh(log gamma) (sqrt(v^2 + h^2) - h) joins the two linear branches smoothly.
struct Skew {
  double log_gamma, smoothing_width;
  std::optional<LogTransform> log_transform;
};

/// The distribution of a standardised error e, for which T(e) is symmetric and |T(e)| has the density f.
class ErrorDistribution {
 public:
  ErrorDistribution(const Skew& skew, const AbsoluteErrorDensity& absolute_density);

  struct Values {
    Block log_density;
    /// The normal score, which is set only if `with_score` is true.
    Block score;
    /// Intermediate values for the gradient: e, v, dv/de, the derivative of log(dv/de), and 1 / sqrt(v^2 + h^2).
    Block e, transformed, transform_derivative, log_jacobian_derivative, inverse_root;
    AbsoluteErrorDensity::Values absolute;
  };
  void evaluate(const Block& e, bool with_score, Values& values) const;

  struct Gradient {
    double log_gamma = 0, log_smoothing_width = 0, log_transform = 0, log_tail_parameter = 0;
  };
  /// Differentiates sum(weights * log_density + score_gradient * score), where `score_gradient` may be null. Returns
  /// the gradient with respect to e, and adds the other derivatives to `skew_gradient` and `piece_gradient`. The
  /// smoothing width must be positive.
  Block add_gradient(const Values& values, const Block& weights, const Block* score_gradient, Gradient& skew_gradient,
                     Matrix& piece_gradient) const;

  /// Returns the errors whose normal scores are `scores`.
  Block from_scores(const Block& scores) const;

 private:
  Skew skew_;
  const AbsoluteErrorDensity& absolute_error_density_;
  double kappa_, right_derivative_, left_derivative_;
};

/// Returns the reciprocal of the standard normal density at `z`.
inline Block compute_inverse_normal_density(const Block& z) { return std::sqrt(2 * kPi) * (z.square() / 2).exp(); }

/// Returns the quantiles of a distribution at the normal scores `scores`. `evaluate_distribution(x, score, density)`
/// computes the normal score and the density at x. The initial value `x` should be within about `max_step` of the
/// result.
Block invert_scores(const std::function<void(const Block&, Block&, Block&)>& evaluate_distribution, const Block& scores,
                    Block x, Block max_step);

}  // namespace longcop::median
