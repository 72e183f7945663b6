#include "longcop/optimize/minimize.hpp"

#include <cmath>
#include <vector>

#include "longcop/math/linalg.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop {
namespace {

/// The search has converged when the Newton decrement g' H^-1 g is below this.
constexpr double kDecrementTolerance = 1e-8;
/// The limit on the change of any parameter in one step.
constexpr double kMaxStepLength = 1.5;
/// The limit on the number of Newton and BFGS iterations.
constexpr int kMaxIterations = 500;
/// With n parameters, the Hessian is recomputed after more than kUpdatesPerParameter * n + kExtraUpdates BFGS updates.
constexpr Index kUpdatesPerParameter = 2, kExtraUpdates = 6;
/// The BFGS model is stationary when its decrement is at most `kDecrementTolerance` divided by this.
constexpr double kStationaryDivisor = 3;
/// A trusted model Hessian ends the search only if every component of the gradient is below this.
constexpr double kMaxTrustedGradient = 1;
/// The multiple of the gradient's norm that is added to the diagonal of the Newton system.
constexpr double kDampingFactor = 0.05;
/// The relative amount by which a step exceeds a bound, so that clamping gives the bound exactly.
constexpr double kBoundOvershoot = 1e-9;
/// The number of step lengths that a line search tries.
constexpr int kMaxLineSearchAttempts = 12;
/// The assumed rounding error of the objective's value.
constexpr double kAbsoluteRoundingError = 1e-7, kRelativeRoundingError = 1e-11;
/// The constants of the sufficient-decrease condition and of the approximate Wolfe condition.
constexpr double kArmijoFactor = 1e-4, kWolfeFactor = 0.9;
/// A rejected step is shortened by quadratic interpolation within the first two factors, or by the third if the value
/// is not finite.
constexpr double kMinBacktrackFactor = 0.1, kMaxBacktrackFactor = 0.5, kNonFiniteBacktrackFactor = 0.25;
/// A saddle has an eigenvalue of at most -kSaddleTolerance * (1 + largest eigenvalue / kSaddleEigenvalueScale).
constexpr double kSaddleTolerance = 1e-5, kSaddleEigenvalueScale = 10;
/// The geometric sequence of step lengths that are tried along a direction of negative curvature.
constexpr double kMaxEscapeLength = 0.5, kMinEscapeLength = 1e-3, kEscapeLengthDivisor = 4;
/// The decrease in the objective that such a step must achieve, as a multiple of `kDecrementTolerance`.
constexpr double kMinEscapeDecrease = 10;

class NewtonSearch {
 public:
  NewtonSearch(Objective& objective, const Box& box, const Vector& initial_point) : objective_(objective), box_(box) {
    current_.x = clamp_to_box(initial_point);
    current_.value = objective.compute_value(current_.x, &current_.gradient);
  }

  Minimum find_minimum(const Matrix& initial_hessian, const std::function<bool(const Vector&)>& is_trusted) {
    if (!std::isfinite(current_.value)) return current_;
    model_hessian_ = initial_hessian;
    const Index max_update_count = kUpdatesPerParameter * current_.x.size() + kExtraUpdates;
    bool needs_hessian = initial_hessian.size() == 0;
    for (Index iteration = 0, update_count = 0; iteration < kMaxIterations; ++iteration) {
      check_interrupt();
      const bool has_new_hessian = needs_hessian;
      if (has_new_hessian) {
        update_count = 0;
        if (!refresh_hessian()) break;
        if (decrement_ < kDecrementTolerance) {
          if (escape_saddle()) continue;
          current_.converged = true;
          break;
        }
      }
      const Vector step = compute_newton_step();
      const bool is_stationary =
          !has_new_hessian && !(-current_.gradient.dot(step) > kDecrementTolerance / kStationaryDivisor);
      if (is_stationary && is_trusted && is_trusted(current_.x) &&
          current_.gradient.lpNorm<Eigen::Infinity>() < kMaxTrustedGradient) {
        current_.hessian = model_hessian_;
        current_.converged = true;
        break;
      }
      const bool has_moved = !is_stationary && run_line_search(step);
      if (has_new_hessian && !has_moved && !escape_saddle()) break;
      needs_hessian = !has_moved || ++update_count > max_update_count;
    }
    return current_;
  }

 private:
  Vector clamp_to_box(const Vector& x) const { return x.cwiseMax(box_.lower).cwiseMin(box_.upper); }

  bool is_blocked(Index i, double direction) const {
    return (current_.x[i] <= box_.lower[i] && direction <= 0) || (current_.x[i] >= box_.upper[i] && direction >= 0);
  }

  /// Removes parameter `i` from the linear system, so that its step is 0.
  static void decouple_parameter(Index i, Matrix& matrix, Vector& gradient) {
    const double diagonal = std::abs(matrix(i, i)) + 1;
    matrix.row(i).setZero();
    matrix.col(i).setZero();
    matrix(i, i) = diagonal;
    gradient[i] = 0;
  }

  /// Sets `model_hessian_` to the Hessian, modified to be positive definite. Returns false if the Hessian is not
  /// finite.
  bool refresh_hessian() {
    current_.hessian = objective_.compute_hessian(current_.x, current_.gradient, box_);
    if (!current_.hessian.allFinite()) return false;
    Matrix reduced_hessian = current_.hessian;
    Vector gradient = current_.gradient;
    for (Index i = 0; i < gradient.size(); ++i) {
      const bool is_fixed = box_.lower[i] == box_.upper[i];
      if (is_fixed || (gradient[i] != 0 && is_blocked(i, -gradient[i])))
        decouple_parameter(i, reduced_hessian, gradient);
    }
    eigensystem_ = compute_eigensystem(reduced_hessian);
    const Vector rotated_gradient = eigensystem_.vectors.transpose() * gradient;
    // Each eigenvalue is raised to at least the magnitude of its gradient component. Where the curvature vanishes, the
    // predicted decrease is then that of a unit step.
    const Vector modified_eigenvalues =
        eigensystem_.values.cwiseAbs().cwiseMax(rotated_gradient.cwiseAbs()).cwiseMax(kDecrementTolerance);
    decrement_ = (rotated_gradient.array().square() / modified_eigenvalues.array()).sum();
    const Matrix scaled_eigenvectors = eigensystem_.vectors * modified_eigenvalues.asDiagonal();
    model_hessian_ = scaled_eigenvectors * eigensystem_.vectors.transpose();
    return true;
  }

  Vector compute_newton_step() const {
    Matrix system = model_hessian_;
    Vector negative_gradient = -current_.gradient;
    for (Vector step = negative_gradient;;) {
      for (Index i = 0; i < step.size(); ++i) {
        if (is_blocked(i, step[i])) decouple_parameter(i, system, negative_gradient);
      }
      // Damping in proportion to the gradient's norm prevents drift along flat directions, and vanishes at the optimum.
      Matrix factor = system;
      factor.diagonal().array() += kDampingFactor * negative_gradient.norm();
      if (!compute_cholesky_in_place(factor)) return Vector::Zero(step.size());
      step = negative_gradient;
      solve_cholesky(factor, step);
      bool is_feasible = true;
      for (Index i = 0; i < step.size(); ++i) is_feasible &= step[i] == 0 || !is_blocked(i, step[i]);
      if (is_feasible) return step * std::min(1.0, kMaxStepLength / step.lpNorm<Eigen::Infinity>());
    }
  }

  /// Returns the fraction of `step`, at most 1, that reaches the nearest bound, with an overshoot of `kBoundOvershoot`.
  double compute_max_step_fraction(const Vector& step) const {
    double fraction = 1;
    for (Index i = 0; i < step.size(); ++i) {
      const double bound_distance = (step[i] > 0 ? box_.upper[i] : box_.lower[i]) - current_.x[i];
      if (step[i] != 0) fraction = std::min(fraction, bound_distance / step[i] * (1 + kBoundOvershoot));
    }
    return fraction;
  }

  bool run_line_search(const Vector& step) {
    double fraction = compute_max_step_fraction(step);
    for (int attempt = 0; attempt < kMaxLineSearchAttempts; ++attempt) {
      const Vector x = clamp_to_box(current_.x + fraction * step), displacement = x - current_.x;
      const double derivative = current_.gradient.dot(displacement);
      if (!(derivative < 0)) return false;
      const double value = objective_.compute_value(x, &trial_gradient_), value_change = value - current_.value;
      // Near the optimum, `value_change` is dominated by rounding error, so the directional derivative is tested
      // instead.
      const double rounding_error = kAbsoluteRoundingError + kRelativeRoundingError * std::abs(value);
      if (value_change < kArmijoFactor * derivative ||
          (std::isfinite(value) && value_change < rounding_error && -derivative < rounding_error &&
           trial_gradient_.dot(displacement) < -kWolfeFactor * derivative)) {
        apply_bfgs_update(displacement, trial_gradient_ - current_.gradient);
        accept_point(x, value);
        return true;
      }
      fraction *= std::isfinite(value) ? std::clamp(derivative / (2 * (derivative - value_change)), kMinBacktrackFactor,
                                                    kMaxBacktrackFactor)
                                       : kNonFiniteBacktrackFactor;
    }
    return false;
  }

  /// Applies the BFGS update, with Powell's damping to keep `model_hessian_` positive definite.
  void apply_bfgs_update(const Vector& displacement, Vector gradient_change) {
    const Vector predicted_change = model_hessian_ * displacement;
    const double predicted_curvature = displacement.dot(predicted_change),
                 observed_curvature = displacement.dot(gradient_change);
    if (!(predicted_curvature > 0)) return;
    if (observed_curvature < 0.2 * predicted_curvature)
      gradient_change = predicted_change + 0.8 * predicted_curvature / (predicted_curvature - observed_curvature) *
                                               (gradient_change - predicted_change);
    model_hessian_.noalias() += (gradient_change / displacement.dot(gradient_change)) * gradient_change.transpose();
    model_hessian_.noalias() -= (predicted_change / predicted_curvature) * predicted_change.transpose();
  }

  /// Steps along the direction of most negative curvature, and returns whether the objective decreased. A variance of 0
  /// is a stationary point in its square root, even if it is not a minimum.
  bool escape_saddle() {
    if (current_.x.size() == 0 ||
        eigensystem_.values[0] > -kSaddleTolerance * (1 + eigensystem_.values.maxCoeff() / kSaddleEigenvalueScale))
      return false;
    for (double length = kMaxEscapeLength; length > kMinEscapeLength; length /= kEscapeLengthDivisor) {
      for (double sign : {1, -1}) {
        const Vector x = clamp_to_box(current_.x + sign * length * eigensystem_.vectors.col(0));
        if (objective_.compute_value(x, nullptr) > current_.value - kMinEscapeDecrease * kDecrementTolerance) continue;
        accept_point(x, objective_.compute_value(x, &trial_gradient_));
        return true;
      }
    }
    return false;
  }

  void accept_point(const Vector& x, double value) {
    current_.x = x;
    current_.value = value;
    current_.gradient.swap(trial_gradient_);
  }

  Objective& objective_;
  const Box& box_;
  Minimum current_;
  Matrix model_hessian_;
  Eigensystem eigensystem_;
  double decrement_ = kInfinity;
  Vector trial_gradient_;
};

}  // namespace

Matrix Objective::compute_hessian(const Vector& x, const Vector& gradient, const Box& box) {
  constexpr double kDifferenceStep = 2e-6;
  Matrix columns(x.size(), x.size());
  Vector perturbed_gradient;
  for (Index i = 0; i < x.size(); ++i) {
    check_interrupt();
    const double step = x[i] + kDifferenceStep <= box.upper[i] ? kDifferenceStep : -kDifferenceStep;
    Vector perturbed_x = x;
    perturbed_x[i] += step;
    if (!std::isfinite(compute_value(perturbed_x, &perturbed_gradient)))
      return Matrix::Constant(x.size(), x.size(), kNaN);
    columns.col(i) = (perturbed_gradient - gradient) / step;
  }
  return (columns + columns.transpose()) / 2;
}

Minimum minimize(Objective& objective, const Box& box, const Vector& initial_point, const Matrix& initial_hessian,
                 const std::function<bool(const Vector&)>& is_trusted) {
  return NewtonSearch(objective, box, initial_point).find_minimum(initial_hessian, is_trusted);
}

}  // namespace longcop
