#include "longcop/mcmc/approximation.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/math/linalg.hpp"

namespace longcop::mcmc {
namespace {

/// The limit on each coordinate's distance from its initial value. A proper posterior has its mode within this distance
/// of a reasonable start.
constexpr double kMaxSearchDistance = 40;
/// Above this dimension, independence proposals are accepted too rarely to justify approximating the tails.
constexpr Index kMaxTailDimensions = 20;
/// A profile point is discarded if its deviance, which is -2 times the log-density, exceeds the mode's by this much.
/// Tracing stops after the first point that exceeds it by half as much.
constexpr double kMaxDevianceIncrease = 15;
/// The minimum eigenvalue of a precision matrix. It gives a flat direction a standard deviation of about 3.
constexpr double kMinPrecision = 0.1;
/// A search has failed if it moves further than this fraction of `kMaxSearchDistance`, or if it stops without
/// converging at a gradient above the maximum.
constexpr double kBoundaryFraction = 0.99, kMaxUnconvergedGradient = 100;
/// Two modes are distinct if their Mahalanobis distance is at least this.
constexpr double kMinModeDistance = 0.5;
/// The posterior is treated as improper if a failed search's deviance is this far below that of every mode.
constexpr double kImproperDevianceMargin = 10;
/// The relative mass that a mode needs to be retained, and to have its tails approximated.
constexpr double kMinModeWeight = 1e-3, kMinTracedModeWeight = 0.02;
/// The first step along a profile, in standard deviations; its absolute limit; and the growth of later steps.
constexpr double kFirstStepInSds = 1.5, kMaxFirstStep = 1.0, kStepGrowthFactor = 1.25;
/// The maximum number of steps along one profile.
constexpr int kMaxProfileSteps = 12;
/// A tail component is added where the posterior's log-density exceeds the mixture's by more than this.
constexpr double kMaxLogDensityDeficit = 0.5;
/// The degrees of freedom of the components in that mixture.
constexpr double kMixtureDf = 30;
/// The variance of a tail component along the profile, as a multiple of the squared step.
constexpr double kProfileVarianceFactor = 0.5;

/// Returns the covariance of the normal approximation, given the `hessian` of the deviance.
Matrix compute_laplace_covariance(const Matrix& hessian) {
  const auto [values, vectors] = compute_eigensystem(hessian / 2);
  const Matrix scaled_eigenvectors = vectors * values.cwiseMax(kMinPrecision).cwiseInverse().asDiagonal();
  return scaled_eigenvectors * vectors.transpose();
}

/// Returns a normal component at `centre`. Its weight is the logarithm of its mass, computed from `centre.value`.
GaussianComponent make_component(const Minimum& centre, const Matrix& covariance) {
  const Matrix root = compute_cholesky(covariance);
  return {root.diagonal().array().log().sum() - centre.value / 2, centre.x, root};
}

Box make_search_box(const Vector& centre) {
  return {centre.array() - kMaxSearchDistance, centre.array() + kMaxSearchDistance};
}

/// Returns the distinct modes that are reached from `initial_points`, in decreasing order of mass. The weights are log
/// masses.
std::vector<GaussianComponent> find_modes(Target& target, const std::vector<Vector>& initial_points) {
  std::vector<GaussianComponent> modes;
  double min_deviance = kInfinity, min_failed_deviance = kInfinity;
  for (const Vector& initial_point : initial_points) {
    const Minimum minimum = minimize(target, make_search_box(initial_point), initial_point);
    if (!std::isfinite(minimum.value)) continue;
    const bool has_failed =
        !minimum.hessian.allFinite() ||
        (minimum.x - initial_point).lpNorm<Eigen::Infinity>() > kBoundaryFraction * kMaxSearchDistance ||
        (!minimum.converged && minimum.gradient.lpNorm<Eigen::Infinity>() > kMaxUnconvergedGradient);
    double& running_min = has_failed ? min_failed_deviance : min_deviance;
    running_min = std::min(running_min, minimum.value);
    const auto is_same_mode = [&](const GaussianComponent& mode) {
      return mode.root.triangularView<Eigen::Lower>().solve(minimum.x - mode.mean).norm() < kMinModeDistance;
    };
    if (!has_failed && std::ranges::none_of(modes, is_same_mode))
      modes.push_back(make_component(minimum, compute_laplace_covariance(minimum.hessian)));
  }
  if (min_failed_deviance < min_deviance - kImproperDevianceMargin) return {};
  std::ranges::stable_sort(modes, std::greater(), &GaussianComponent::weight);
  return modes;
}

class TailApproximator {
 public:
  TailApproximator(Target& target, PosteriorApproximation& approximation, double log_reference_mass)
      : target_(target), approximation_(approximation), log_reference_mass_(log_reference_mass) {
    for (const GaussianComponent& mode : approximation.modes) add_to_mixture(mode);
  }

  /// Traces the profile of coordinate `j` from `mode` in the direction of `sign`. Adds a tail component wherever the
  /// current mixture underestimates the posterior density.
  void trace_profile(const GaussianComponent& mode, Index j, double sign) {
    const Matrix covariance = mode.root * mode.root.transpose();
    Vector direction = covariance.col(j) / covariance(j, j);
    Matrix whitening = mode.root;
    invert_lower_in_place(whitening);
    Minimum point{mode.mean, {}, 2 * whitening.transpose() * whitening, target_.compute_value(mode.mean, nullptr)};
    const double mode_deviance = point.value;
    double step = std::min(kFirstStepInSds * std::sqrt(covariance(j, j)), kMaxFirstStep);
    for (int step_index = 0; step_index < kMaxProfileSteps && point.value < mode_deviance + kMaxDevianceIncrease / 2;
         ++step_index, step *= kStepGrowthFactor) {
      Box box = make_search_box(point.x);
      const Vector predicted = point.x + sign * step * direction;
      box.lower[j] = box.upper[j] = predicted[j];
      const Minimum next_point = minimize(target_, box, predicted, point.hessian, [](const Vector&) { return true; });
      if (!(next_point.value < mode_deviance + kMaxDevianceIncrease)) return;
      direction = (next_point.x - point.x) / (sign * step);
      point = next_point;
      if (-point.value / 2 - log_reference_mass_ > mixture_.log_density(point.x) + kMaxLogDensityDeficit)
        add_tail_component(point, j, direction * step);
    }
  }

 private:
  void add_to_mixture(const GaussianComponent& component) {
    mixture_.add_component(component, component.weight, kMixtureDf);
  }

  void add_tail_component(const Minimum& point, Index j, const Vector& displacement) {
    const Matrix hessian = target_.compute_hessian(point.x, point.gradient, make_search_box(point.x));
    if (!hessian.allFinite()) return;
    Matrix conditional_covariance = hessian;
    conditional_covariance.row(j).setZero();
    conditional_covariance.col(j).setZero();
    conditional_covariance = compute_laplace_covariance(conditional_covariance);
    conditional_covariance(j, j) = 0;
    GaussianComponent component = make_component(
        point, conditional_covariance + kProfileVarianceFactor * displacement * displacement.transpose());
    component.weight = std::exp(component.weight - log_reference_mass_);
    add_to_mixture(approximation_.tails.emplace_back(std::move(component)));
  }

  Target& target_;
  PosteriorApproximation& approximation_;
  double log_reference_mass_;
  Proposal mixture_;
};

}  // namespace

PosteriorApproximation approximate_nonsmooth_posterior(Target& target, const std::vector<Vector>& initial_points) {
  Minimum best_minimum;
  for (const Vector& initial_point : initial_points) {
    Minimum minimum = minimize(target, make_search_box(initial_point), initial_point);
    if (minimum.value < best_minimum.value && minimum.hessian.allFinite()) best_minimum = std::move(minimum);
  }
  if (!std::isfinite(best_minimum.value)) return {};
  return {{{1, best_minimum.x, make_component(best_minimum, compute_laplace_covariance(best_minimum.hessian)).root}},
          {}};
}

PosteriorApproximation approximate_posterior(Target& target, const std::vector<Vector>& initial_points) {
  PosteriorApproximation approximation{find_modes(target, initial_points), {}};
  if (approximation.modes.empty()) return approximation;
  const double log_reference_mass = approximation.modes.front().weight;
  for (GaussianComponent& mode : approximation.modes) mode.weight = std::exp(mode.weight - log_reference_mass);
  std::erase_if(approximation.modes, [](const GaussianComponent& mode) { return mode.weight < kMinModeWeight; });

  const Index dimension = initial_points.front().size();
  if (dimension > kMaxTailDimensions) return approximation;
  TailApproximator tail_approximator(target, approximation, log_reference_mass);
  for (const GaussianComponent& mode : approximation.modes) {
    for (Index j = 0; j < dimension && mode.weight > kMinTracedModeWeight; ++j) {
      for (double sign : {-1, 1}) tail_approximator.trace_profile(mode, j, sign);
    }
  }
  return approximation;
}

}  // namespace longcop::mcmc
