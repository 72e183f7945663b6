#include "longcop/mixed/search.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/math/linalg.hpp"
#include "longcop/mixed/information.hpp"
#include "longcop/mixed/starts.hpp"

namespace longcop::mixed {
namespace {

/// A local optimum whose deviance exceeds the best by this much is unlikely to be the best on similar data.
constexpr double kWarmStartDevianceMargin = 50;
/// A submodel within this margin of the best deviance on a pilot sample may still be the best on the full sample.
constexpr double kPilotSubmodelMargin = 10;

/// A point is close to a warm start if no coordinate differs by more than this.
constexpr double kWarmStartRadius = 0.6;
/// From this magnitude, a serial parameter is considered to be approaching its limit.
constexpr double kNearLimitPhi = 3;
/// A standard deviation below this is close to the stationary point at 0, which may be a saddle.
constexpr double kSaddleRadius = kBoundaryOffset / 3;
/// A warm start treats a standard deviation below this as 0, and replaces it by `kBoundaryOffset`.
constexpr double kZeroSdTolerance = kBoundaryOffset / 10;
/// The minimum eigenvalue of a warm start's curvature, which limits the first step along flat directions.
constexpr double kMinWarmStartCurvature = 1;
/// Optima whose deviances differ by less than this are duplicates.
constexpr double kDuplicateTolerance = 10 * kDevianceTolerance;
/// To bracket a kink, the step in phi starts from `kInitialKinkStep` and is multiplied by `kKinkStepFactor` before each
/// use. The attempt fails when it reaches `kMaxKinkStep`.
constexpr double kInitialKinkStep = 1e-6, kKinkStepFactor = 8, kMaxKinkStep = 10;
/// The bracket width in phi at which a kink is located.
constexpr double kKinkTolerance = 1e-10;
/// A search has reached a point of a previous search if no coordinate differs by more than this.
constexpr double kMergeRadius = 0.15;
/// To have reached a previous optimum, a search must also be within this margin of its deviance.
constexpr double kMergeDevianceMargin = 0.1;
/// This is added to the diagonal of the expected Hessian to make it positive definite.
constexpr double kExpectedHessianRidge = 1e-3;
/// The updated expected Hessian replaces a finite-difference one within this distance of the start.
constexpr double kExpectedHessianRadius = 1.5;
/// A coordinate beyond `kDivergedCoordinate` in magnitude is close to its bound. In a search that did not converge, one
/// beyond `kLargeCoordinate` already indicates divergence.
constexpr double kDivergedCoordinate = 9, kLargeCoordinate = 4;
/// If the deviance still decreases faster than this at such coordinates, the likelihood is unbounded.
constexpr double kMaxBoundedGradient = 0.25;
/// The maximum number of times that the best search is restarted if it has not converged.
constexpr int kMaxRestarts = 8;
/// With fewer rows, similar samples often have different optima, so warm starts alone are not sufficient. The second
/// limit applies with both a nugget and random effects, either of which can substitute for the process.
constexpr Index kMinWarmStartRows = 400, kMinWarmStartRowsWithNugget = 4000;
/// The first pilot sample has the largest of `kMinPilotSize` subjects, `kPilotSizePerParameter` subjects per covariance
/// parameter, and the subject count divided by `kPilotDivisor`.
constexpr Index kMinPilotSize = 400, kPilotSizePerParameter = 40, kPilotDivisor = 40;
/// The size of the second pilot sample relative to the first.
constexpr Index kPilotGrowthFactor = 3;
/// A pilot sample is used only if the full sample is more than this many times larger.
constexpr Index kMinSampleToPilotRatio = 4;

bool is_far_from_start(const Vector& start_point, const Vector& x) {
  return x.size() > 0 && (x - start_point).lpNorm<Eigen::Infinity>() > kWarmStartRadius;
}

/// Returns whether the model has a single serial parameter, and its value in `x` is approaching a limit.
bool is_near_serial_limit(const Parameterization& parameterization, const Vector& x) {
  return parameterization.serial_parameter_count() == 1 && std::abs(x[parameterization.root_count()]) >= kNearLimitPhi;
}

bool is_near_saddle(const Parameterization& parameterization, const Vector& x) {
  for (Index i = 0; i < parameterization.root_count(); ++i) {
    if (parameterization.is_standard_deviation(i) && std::abs(x[i]) < kSaddleRadius) return true;
  }
  return false;
}

/// Orders bounded results before unbounded ones, and then by deviance. A converged result wins a tie within tolerance.
bool is_better(const Minimum& a, const Minimum& b) {
  if (is_unbounded(a) != is_unbounded(b)) return is_unbounded(b);
  return a.value - (a.converged ? kDevianceTolerance : 0) < b.value - (b.converged ? kDevianceTolerance : 0);
}

/// Sorts `optima` with the best first, and removes duplicates.
void sort_unique_optima(std::vector<Minimum>& optima) {
  std::ranges::stable_sort(optima, is_better);
  const auto has_same_deviance = [](const Minimum& a, const Minimum& b) {
    return std::abs(a.value - b.value) < kDuplicateTolerance;
  };
  optima.erase(std::ranges::unique(optima, has_same_deviance).begin(), optima.end());
}

/// Restarts an unconverged search at the nearest limit of its largest serial parameter, and returns the better result.
/// A search can advance indefinitely along a ridge toward that limit, as when a process that stops decaying becomes a
/// random intercept. At the limit itself the ridge is flat.
Minimum refine_at_limit(Likelihood& likelihood, const Minimum& optimum) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  if (optimum.converged || is_unbounded(optimum) || parameterization.serial_parameter_count() == 0) return optimum;
  Index i;
  if (parameterization.get_serial_part(optimum.x).cwiseAbs().maxCoeff(&i) < kNearLimitPhi) return optimum;
  i += parameterization.root_count();
  Vector x = optimum.x;
  x[i] = x[i] > 0 ? parameterization.bounds().upper[i] : parameterization.bounds().lower[i];
  return std::min(optimum, minimize(likelihood, parameterization.bounds(), x), is_better);
}

/// Completes an unconverged search for a non-smooth structure, since the gradient need not vanish at a kink. It bisects
/// on the sign of the profile's derivative with respect to phi, until the bracket is too narrow to contain a lower
/// deviance.
Minimum refine_at_kink(Likelihood& likelihood, const Minimum& optimum) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  if (optimum.converged || !std::isfinite(optimum.value) || parameterization.structure().is_smooth()) return optimum;
  const Index i = parameterization.root_count();
  Box box = parameterization.bounds();
  Minimum profile_point = optimum;
  double lower_phi = -kInfinity, upper_phi = kInfinity;
  for (double phi = optimum.x[i], step_size = kInitialKinkStep;
       upper_phi - lower_phi > kKinkTolerance && step_size < kMaxKinkStep;) {
    box.lower[i] = box.upper[i] =
        std::clamp(phi, parameterization.bounds().lower[i], parameterization.bounds().upper[i]);
    profile_point = minimize(likelihood, box, profile_point.x);
    if (!profile_point.converged) return optimum;
    (profile_point.gradient[i] < 0 ? lower_phi : upper_phi) = phi;
    phi = std::isfinite(upper_phi - lower_phi)
              ? (lower_phi + upper_phi) / 2
              : phi - std::copysign(step_size *= kKinkStepFactor, profile_point.gradient[i]);
  }
  return upper_phi - lower_phi <= kKinkTolerance ? std::min(optimum, profile_point, is_better) : optimum;
}

/// The result of a search, and the improving iterates at which `is_near_serial_limit` was true.
struct SearchResult {
  Minimum optimum;
  std::vector<Vector> path;
};

/// Wraps the likelihood, and throws `KnownOptimumReached` when the search merges with a previous one. It merges if it
/// comes close to a previous optimum that is not on a plateau, or to a previous path near a serial limit, where
/// progress is slow.
class EarlyStoppingObjective final : public Objective {
 public:
  struct KnownOptimumReached {
    const Minimum& optimum;
  };

  EarlyStoppingObjective(Likelihood& likelihood, std::span<const SearchResult> previous_searches)
      : likelihood_(likelihood), previous_searches_(previous_searches) {}

  double compute_value(const Vector& x, Vector* gradient) override {
    const Parameterization& parameterization = likelihood_.design().parameterization();
    const double value = likelihood_.compute_value(x, gradient);
    const auto is_near = [&](const Vector& other_point) {
      return (x - other_point).lpNorm<Eigen::Infinity>() <= kMergeRadius;
    };
    for (const auto& [optimum, previous_path] : previous_searches_) {
      if (!(value >= optimum.value) || !is_estimate(optimum)) continue;
      const bool is_at_optimum = value < optimum.value + kMergeDevianceMargin && is_near(optimum.x) &&
                                 !is_on_plateau(parameterization, optimum);
      if (is_at_optimum || (value < min_value_ && std::ranges::any_of(previous_path, is_near)))
        throw KnownOptimumReached{optimum};
    }
    if (value < min_value_ && is_near_serial_limit(parameterization, x)) path.push_back(x);
    min_value_ = std::min(min_value_, value);
    return value;
  }

  std::vector<Vector> path;

 private:
  Likelihood& likelihood_;
  std::span<const SearchResult> previous_searches_;
  double min_value_ = kInfinity;
};

/// Minimises the deviance from `start_point`, stopping early if the search merges with one of `previous_searches`.
SearchResult run_search(Likelihood& likelihood, const Vector& start_point,
                        std::span<const SearchResult> previous_searches = {}) {
  const Design& design = likelihood.design();
  // This is Fisher scoring with BFGS updates. It applies only to models without roots, which have no saddles at 0 that
  // it could miss.
  Matrix curvature = has_expected_hessian(design.covariance_model())
                         ? compute_expected_hessian(design.covariance_model(), start_point)
                         : Matrix();
  curvature *= likelihood.residual_df() / static_cast<double>(design.row_count());
  curvature.diagonal().array() += kExpectedHessianRidge;
  const auto is_curvature_valid = [&](const Vector& x) {
    return curvature.size() > 0 && (x - start_point).lpNorm<Eigen::Infinity>() < kExpectedHessianRadius;
  };
  EarlyStoppingObjective objective(likelihood, previous_searches);
  try {
    const Minimum optimum =
        minimize(objective, design.parameterization().bounds(), start_point, curvature, is_curvature_valid);
    return {refine_at_limit(likelihood, refine_at_kink(likelihood, optimum)), objective.path};
  } catch (const EarlyStoppingObjective::KnownOptimumReached& reached) {
    return {reached.optimum, objective.path};
  }
}

/// Wraps the likelihood, and throws `TargetUnreachable` once the search cannot reach the deviance `target`.
class TargetedObjective final : public Objective {
 public:
  struct TargetUnreachable {};

  TargetedObjective(Likelihood& likelihood, const Box& box, double target)
      : likelihood_(likelihood), is_free_((box.lower.array() < box.upper.array()).cast<double>()), target_(target) {}

  double compute_value(const Vector& x, Vector* gradient) override {
    // A convex function lies above its tangent plane, which bounds the decrease within kMaxStep of x. The search is
    // abandoned if that bound exceeds the target by more than kMinGap.
    constexpr double kMaxStep = 1.5, kMinGap = 3;
    const double value = likelihood_.compute_value(x, gradient);
    if (gradient && value < min_value_) {
      min_value_ = value;
      if (value - kMaxStep * gradient->cwiseAbs().dot(is_free_) > target_ + kMinGap) throw TargetUnreachable{};
    }
    return value;
  }

 private:
  Likelihood& likelihood_;
  Vector is_free_;
  double target_, min_value_ = kInfinity;
};

/// Returns the optimum of `submodel` if its deviance is below that of `best_optimum` plus `margin`.
std::optional<Vector> search_submodel(Likelihood& likelihood, const Submodel& submodel, const Minimum& best_optimum,
                                      double margin) {
  TargetedObjective objective(likelihood, submodel.box, best_optimum.value + margin);
  // Reusing the curvature of `best_optimum` avoids a finite-difference Hessian at the start and at the end of the
  // search. The approximation is acceptable because a search of the full model follows.
  const Matrix curvature = is_estimate(best_optimum)
                               ? make_warm_start(likelihood.design().parameterization(), best_optimum).curvature
                               : Matrix();
  try {
    const Minimum optimum =
        minimize(objective, submodel.box, submodel.start, curvature, [](const Vector&) { return true; });
    if (!is_unbounded(optimum) && optimum.value < best_optimum.value + margin) return optimum.x;
  } catch (const TargetedObjective::TargetUnreachable&) {
  }
  return std::nullopt;
}

}  // namespace

bool is_on_plateau(const Parameterization& parameterization, const Minimum& optimum) {
  // The deviance is flat in a parameter if its second derivative is below this.
  constexpr double kMaxFlatCurvature = 1e-3;
  if (parameterization.serial_parameter_count() == 0) return false;
  if (parameterization.get_serial_part(optimum.hessian.diagonal()).minCoeff() < kMaxFlatCurvature) return true;
  if (!is_near_serial_limit(parameterization, optimum.x)) return false;
  // Other components can compensate for the parameter's remaining effect, in which case only its profile is flat. The
  // profile's curvature is the reciprocal of a diagonal entry of the inverse Hessian, for which the eigenvalues are
  // clamped at this minimum.
  constexpr double kMinEigenvalue = kMaxFlatCurvature / 100;
  const auto [eigenvalues, eigenvectors] = compute_eigensystem(optimum.hessian);
  const Vector squared_loadings = eigenvectors.row(parameterization.root_count()).cwiseAbs2();
  return squared_loadings.cwiseQuotient(eigenvalues.cwiseAbs().cwiseMax(kMinEigenvalue)).sum() > 1 / kMaxFlatCurvature;
}

bool is_unbounded(const Minimum& optimum) {
  if (!std::isfinite(optimum.value)) return true;
  double outward_descent_rate = 0;
  for (Index i = 0; i < optimum.x.size(); ++i) {
    if (std::abs(optimum.x[i]) > kDivergedCoordinate)
      outward_descent_rate -= std::copysign(1.0, optimum.x[i]) * optimum.gradient[i];
  }
  return outward_descent_rate > kMaxBoundedGradient ||
         (!optimum.converged && optimum.gradient.lpNorm<Eigen::Infinity>() > kMaxBoundedGradient &&
          optimum.x.lpNorm<Eigen::Infinity>() > kLargeCoordinate);
}

Minimum move_to_limit(Likelihood& likelihood, const Minimum& optimum, const std::vector<Index>& fixed_parameters) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  const Index i = parameterization.root_count();
  if (!is_estimate(optimum) || !is_near_serial_limit(parameterization, optimum.x) ||
      !is_on_plateau(parameterization, optimum))
    return optimum;
  // The other parameters are refitted, because they may have compensated for the serial parameter's remaining effect.
  Box box = parameterization.bounds();
  box.lower[i] = box.upper[i] = optimum.x[i] > 0 ? box.upper[i] : box.lower[i];
  for (Index j : fixed_parameters) box.lower[j] = box.upper[j] = 0;
  const Minimum limit_optimum = minimize(likelihood, box, optimum.x);
  return is_estimate(limit_optimum) && limit_optimum.value < optimum.value + kDevianceTolerance / 2 ? limit_optimum
                                                                                                    : optimum;
}

std::vector<Minimum> find_optima(Likelihood& likelihood, double submodel_margin) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  const StartGenerator starts(likelihood);
  std::vector<Minimum> optima;
  std::vector<SearchResult> searches;
  const auto search_from = [&](const Vector& start_point) {
    searches.push_back(run_search(likelihood, start_point, searches));
    optima.push_back(searches.back().optimum);
    sort_unique_optima(optima);
  };
  for (const Vector& start_point : starts.default_starts()) search_from(start_point);
  if (const auto start_point = starts.fit_errors_first()) search_from(*start_point);
  if (const auto start_point =
          is_estimate(optima.front()) ? starts.scan_serial_parameter(optima.front()) : std::nullopt)
    search_from(*start_point);

  // On a plateau the process is white noise, which is not distinguishable from a nugget.
  const bool is_unreliable = !is_estimate(optima.front()) ||
                             (parameterization.has_nugget() && is_on_plateau(parameterization, optima.front()));
  Rng rng(1);
  for (Index i = 0; i < starts.count_random_starts(is_unreliable, optima.size() > 1); ++i)
    search_from(starts.draw_random_start(i, rng));
  // The gradient vanishes toward a limit, so a search can stop at an interior optimum although the limit has a lower
  // deviance.
  for (const Submodel& submodel : starts.list_submodels()) {
    const auto x = search_submodel(likelihood, submodel, optima.front(), submodel_margin);
    if (!x) continue;
    search_from(*x);
    if (is_near_serial_limit(parameterization, *x)) search_from(starts.move_off_limit(*x));
  }
  // A narrow, curved ridge needs more iterations than one search allows, so only the best search is continued.
  for (int restart = 0; restart < kMaxRestarts && !optima.front().converged && !is_unbounded(optima.front());
       ++restart) {
    optima.front() = run_search(likelihood, optima.front().x).optimum;
  }
  return optima;
}

WarmStart make_warm_start(const Parameterization& parameterization, const Minimum& optimum) {
  Vector x = optimum.x;
  for (Index i = 0; i < parameterization.root_count(); ++i) {
    if (parameterization.is_standard_deviation(i) && std::abs(x[i]) < kZeroSdTolerance)
      x[i] = std::copysign(kBoundaryOffset, x[i]);
  }
  const auto [eigenvalues, eigenvectors] = compute_eigensystem(optimum.hessian);
  const Matrix scaled_eigenvectors =
      eigenvectors * eigenvalues.cwiseAbs().cwiseMax(kMinWarmStartCurvature).asDiagonal();
  return {x, scaled_eigenvectors * eigenvectors.transpose(), !is_on_plateau(parameterization, optimum)};
}

std::vector<WarmStart> make_warm_starts(const Parameterization& parameterization, const std::vector<Minimum>& optima) {
  std::vector<WarmStart> starts;
  for (const Minimum& optimum : optima) {
    if (is_estimate(optimum) && optimum.value < optima.front().value + kWarmStartDevianceMargin)
      starts.push_back(make_warm_start(parameterization, optimum));
  }
  return starts;
}

Minimum minimize_from(Likelihood& likelihood, const WarmStart& warm_start) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  // Close to a regular optimum, curvature changes little.
  const auto is_curvature_valid = [&](const Vector& x) {
    return warm_start.is_regular && !is_far_from_start(warm_start.x, x) && !is_near_saddle(parameterization, x);
  };
  return minimize(likelihood, parameterization.bounds(), warm_start.x, warm_start.curvature, is_curvature_valid);
}

namespace {

/// Searches from each of `starts` and adds the results to `optima`. Returns whether the best one can be accepted as the
/// global optimum.
bool search_warm_starts(Likelihood& likelihood, const std::vector<WarmStart>& starts, std::vector<Minimum>& optima) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  const Index min_row_count = parameterization.has_nugget() && likelihood.design().covariance_model().effect_count() > 0
                                  ? kMinWarmStartRowsWithNugget
                                  : kMinWarmStartRows;
  const double previous_deviance = optima.empty() ? kInfinity : optima.front().value;
  for (const WarmStart& warm_start : starts) optima.push_back(minimize_from(likelihood, warm_start));
  if (starts.empty()) return false;
  const bool is_confirmed =
      std::abs(optima[optima.size() - starts.size()].value - previous_deviance) < kDevianceTolerance;
  if (optima.size() > 1) sort_unique_optima(optima);
  const auto is_near_best = [&](const WarmStart& warm_start) {
    return !is_far_from_start(warm_start.x, optima.front().x);
  };
  return (is_confirmed || std::ranges::any_of(starts, is_near_best)) && is_estimate(optima.front()) &&
         !is_on_plateau(parameterization, optima.front()) && likelihood.design().row_count() >= min_row_count;
}

std::vector<Minimum> add_global_search(Likelihood& likelihood, std::vector<Minimum> optima) {
  std::ranges::move(find_optima(likelihood), std::back_inserter(optima));
  sort_unique_optima(optima);
  return optima;
}

}  // namespace

std::vector<Minimum> find_optima_from(Likelihood& likelihood, const std::vector<WarmStart>& starts) {
  std::vector<Minimum> optima;
  return search_warm_starts(likelihood, starts, optima) ? optima : add_global_search(likelihood, optima);
}

Vector make_subsample_weights(const Design& design, Index subject_count) {
  Vector weights = Vector::Zero(design.series_count());
  for (Index i = 0; i < subject_count; ++i) weights[compute_golden_ratio_index(i, design.series_count())] = 1;
  return weights;
}

std::vector<Minimum> search_full_sample(Likelihood& likelihood) {
  // For a large sample, the optima are located on a pilot subsample, so that only the last few iterations use all
  // subjects. If a weakly identified parameter moves far in those iterations, a larger pilot must confirm the optimum.
  const Design& design = likelihood.design();
  const Index first_pilot_size =
      std::max({Index{kMinPilotSize}, kPilotSizePerParameter * design.parameterization().size(),
                design.series_count() / kPilotDivisor});
  std::vector<Minimum> optima;
  for (Index pilot_size : {first_pilot_size, kPilotGrowthFactor * first_pilot_size}) {
    if (design.series_count() <= kMinSampleToPilotRatio * pilot_size || !likelihood.is_partitioned()) break;
    std::vector<WarmStart> starts;
    if (likelihood.load({design.data().y, make_subsample_weights(design, pilot_size)})) {
      starts = make_warm_starts(design.parameterization(), find_optima(likelihood, kPilotSubmodelMargin));
    }
    for (WarmStart& warm_start : starts)
      warm_start.curvature *= static_cast<double>(design.row_count()) / likelihood.residual_df();
    likelihood.load({design.data().y, Vector()});
    if (search_warm_starts(likelihood, starts, optima)) return optima;
    // If the optimum is on a plateau, only a search of the full sample can detect a process with a small variance.
    if (!optima.empty() && is_estimate(optima.front()) && is_on_plateau(design.parameterization(), optima.front()))
      break;
  }
  if (optima.empty()) likelihood.load({design.data().y, Vector()});
  return add_global_search(likelihood, optima);
}

}  // namespace longcop::mixed
