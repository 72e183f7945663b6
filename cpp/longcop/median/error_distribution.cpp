#include "longcop/median/error_distribution.hpp"

#include <cmath>

#include "longcop/math/normal.hpp"

namespace longcop::median {

namespace {

/// The weight of the transformation's linear term, which prevents the longer tail from growing exponentially.
constexpr double kLinearWeight = 0.01;
/// The minimum magnitude of the transformation's rate.
constexpr double kMinRateMagnitude = 1e-5;
/// The limit on the initial step when scores are converted to errors.
constexpr double kMaxInitialStep = 10.0;
/// The iteration limit of `invert_scores`, and the iteration after which every second step is a bisection.
constexpr int kMaxInversionIterations = 300, kLastPureNewtonIteration = 5;
/// The inversion has converged when the error in the score, or the bracket's relative width, is within its tolerance.
constexpr double kScoreTolerance = 1e-6, kBracketTolerance = 1e-13;

/// Computes v from `values.e`, with its derivatives. With x = 1 + rate e, s = `tail_parameter` and p = x + sqrt(x^2 +
/// s^2), the integral of 2 / p over x is log p - (s / p)^2 / 2.
void apply_log_transform(const LogTransform& log_transform, ErrorDistribution::Values& values) {
  const double squared_tail_parameter = log_transform.tail_parameter * log_transform.tail_parameter,
               p_at_zero = 1 + std::sqrt(1 + squared_tail_parameter);
  const Block x = 1 + log_transform.rate * values.e, root = (x.square() + squared_tail_parameter).sqrt(),
              root_plus_abs_x = root + x.abs();
  // p_at_zero / p, without cancellation.
  const Block ratio =
      p_at_zero * where(x < 0, root_plus_abs_x * (1 / squared_tail_parameter), root_plus_abs_x.inverse());
  const Block integral =
      (squared_tail_parameter / (4 * p_at_zero)) * (1 - ratio.square()) - (p_at_zero / 2) * ratio.log();
  values.transformed = kLinearWeight * values.e + ((1 - kLinearWeight) / log_transform.rate) * integral;
  values.transform_derivative = kLinearWeight + (1 - kLinearWeight) * ratio;
  values.log_jacobian_derivative =
      log_transform.rate * (kLinearWeight - values.transform_derivative) / (values.transform_derivative * root);
}

/// Returns the gradient with respect to log s, given the gradient with respect to v. It uses the derivative with
/// respect to s of the integral in `apply_log_transform`.
double compute_log_tail_gradient(const LogTransform& log_transform, const ErrorDistribution::Values& values,
                                 const Block& weights, const Block& v_gradient) {
  const double squared_tail_parameter = log_transform.tail_parameter * log_transform.tail_parameter,
               root = std::sqrt(1 + squared_tail_parameter);
  const Block nonlinear_derivative = values.transform_derivative - kLinearWeight,
              ratio = nonlinear_derivative * (1 / (1 - kLinearWeight));
  const Block v_derivative = (values.transformed - kLinearWeight * values.e) * (1 / root) +
                             ((1 - kLinearWeight) / (2 * log_transform.rate)) * (ratio.square() - 1);
  const Block log_jacobian_term = nonlinear_derivative / (root * values.transform_derivative) +
                                  values.log_jacobian_derivative * ratio * (1 / log_transform.rate);
  return (v_gradient * v_derivative + weights * log_jacobian_term).sum() * squared_tail_parameter / (1 + root);
}

}  // namespace

ErrorDistribution::ErrorDistribution(const Skew& skew, const AbsoluteErrorDensity& absolute_density)
    : skew_(skew), absolute_error_density_(absolute_density), kappa_(std::tanh(skew.log_gamma)) {
  const double normalizer = skew.smoothing_width == 0 ? 1 : std::cosh(skew.log_gamma);
  right_derivative_ = std::exp(-skew.log_gamma) / normalizer;
  left_derivative_ = std::exp(skew.log_gamma) / normalizer;
  // The gradient with respect to the rate divides by the rate twice, so bound the rate away from 0.
  if (skew.log_transform)
    skew_.log_transform->rate =
        std::copysign(std::max(std::abs(skew.log_transform->rate), kMinRateMagnitude), skew.log_transform->rate);
}

void ErrorDistribution::evaluate(const Block& e, bool with_score, Values& values) const {
  const auto& [log_gamma, smoothing_width, log_transform] = skew_;
  Block log_derivative, symmetric;
  if (smoothing_width == 0) {
    symmetric = where(e < 0, e * left_derivative_, e * right_derivative_);
    log_derivative = where(e < 0, log_gamma, Block::Constant(-log_gamma));
  } else {
    values.transformed = values.e = e;
    values.transform_derivative.setOnes();
    values.log_jacobian_derivative.setZero();
    if (log_transform) apply_log_transform(*log_transform, values);
    const Block &v = values.transformed, root = (v.square() + smoothing_width * smoothing_width).sqrt();
    values.inverse_root = root.inverse();
    symmetric = v - kappa_ * (root - smoothing_width);
    log_derivative = ((1 - kappa_ * v * values.inverse_root) * values.transform_derivative).log();
  }
  absolute_error_density_.evaluate(symmetric.abs(), values.absolute);
  values.log_density = values.absolute.log_density + log_derivative - std::numbers::ln2;
  if (!with_score) return;
  const Block tail_probability = (values.absolute.survival / 2).max(1e-280).min(0.5);
  values.score = apply_sign(e, normal_quantile(1 - tail_probability, tail_probability));
}

Block ErrorDistribution::add_gradient(const Values& values, const Block& weights, const Block* score_gradient,
                                      Gradient& skew_gradient, Matrix& piece_gradient) const {
  const Block sign = apply_sign(values.e, Block::Ones());
  const Block survival_gradient =
      score_gradient ? Block(-0.5 * sign * *score_gradient * compute_inverse_normal_density(values.score))
                     : Block::Zero();
  if (absolute_error_density_.piece_count() > 1)
    AbsoluteErrorDensity::add_gradient(values.absolute, weights, survival_gradient, piece_gradient);
  const Block absolute_gradient =
      weights * values.absolute.log_density_derivative - survival_gradient / values.absolute.inverse_density;

  const double smoothing_width = skew_.smoothing_width;
  const Block &v = values.transformed, &inverse_root = values.inverse_root;
  const Block derivative = 1 - kappa_ * v * inverse_root, jacobian_gradient = weights * inverse_root / derivative;
  const Block v_gradient = sign * absolute_gradient * derivative -
                           (kappa_ * smoothing_width * smoothing_width) * jacobian_gradient * inverse_root.square();
  const Block e_gradient = v_gradient * values.transform_derivative + weights * values.log_jacobian_derivative;
  skew_gradient.log_gamma -=
      right_derivative_ * left_derivative_ *
      (sign * absolute_gradient * ((v.square() + smoothing_width * smoothing_width) * inverse_root - smoothing_width) +
       jacobian_gradient * v)
          .sum();
  // The two steps of T are homogeneous of degree 1, in (v, smoothing_width) and in (e, 1 / rate). The derivatives with
  // respect to smoothing_width and the rate follow from Euler's theorem.
  skew_gradient.log_smoothing_width += (absolute_gradient * values.absolute.u - v_gradient * v).sum();
  if (!skew_.log_transform) return e_gradient;
  skew_gradient.log_transform += (e_gradient * values.e - v_gradient * v).sum() / skew_.log_transform->rate;
  skew_gradient.log_tail_parameter += compute_log_tail_gradient(*skew_.log_transform, values, weights, v_gradient);
  return e_gradient;
}

Block ErrorDistribution::from_scores(const Block& scores) const {
  Values values;
  const auto evaluate_distribution = [&](const Block& e, Block& score, Block& density) {
    evaluate(e, true, values);
    score = values.score;
    density = vexp(values.log_density);
  };
  const Block side_scale =
      where(scores < 0, 1 / left_derivative_, Block::Constant(1 / right_derivative_)).min(kMaxInitialStep);
  return invert_scores(evaluate_distribution, scores, scores * side_scale, side_scale);
}

Block invert_scores(const std::function<void(const Block&, Block&, Block&)>& evaluate_distribution, const Block& scores,
                    Block x, Block max_step) {
  // Newton's method is safeguarded by a bracket. `max_step` limits each step, and doubles whenever a step exceeds it.
  Block lower_bound = Block::Constant(-kInfinity), upper_bound = -lower_bound, score, density;
  for (int iteration = 0; iteration < kMaxInversionIterations; ++iteration) {
    evaluate_distribution(x, score, density);
    const Block score_error = score - scores;
    lower_bound = where(score_error < 0, x, lower_bound);
    upper_bound = where(score_error > 0, x, upper_bound);
    const Block step = -score_error / (density * compute_inverse_normal_density(score)).max(1e-300);
    max_step = where(step.abs() > max_step, 2 * max_step, max_step);
    const Block next_x = x + step.min(max_step).max(-max_step);
    const Block is_unconverged =
        where(score_error.abs() > kScoreTolerance && upper_bound - lower_bound > kBracketTolerance * x.abs(), 1.0,
              Block::Zero());
    // If the density is a step function, Newton's method can cycle, so alternate it with bisection.
    const double force_bisection = iteration > kLastPureNewtonIteration && iteration % 2 == 0;
    x = where((next_x < lower_bound || next_x > upper_bound || force_bisection * is_unconverged > 0) &&
                  upper_bound - lower_bound < kInfinity,
              (lower_bound + upper_bound) / 2, next_x);
    if (!any_lane(is_unconverged > 0)) break;
  }
  return x;
}

}  // namespace longcop::median
