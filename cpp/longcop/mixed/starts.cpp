#include "longcop/mixed/starts.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/mixed/search.hpp"

namespace longcop::mixed {
namespace {

/// A sample is small if it has both fewer subjects and fewer rows than these per covariance parameter.
constexpr double kMinSubjectsPerParameter = 12, kMinRowsPerParameter = 300;

/// The grid of starting values for the random effects' standard deviation, relative to the residual's.
constexpr double kStartingEffectSds[] = {0.3, 1.0, 3.0, 10.0, 100.0};
/// The nugget's relative standard deviation in a default start, and in a start where it dominates the process.
constexpr double kStartingNuggetSd = 0.5, kLargeNuggetSd = 4;
/// The moment start is used alone if every covariance entry is observed in more subjects than the maximum visit count
/// plus `kMomentSubjectMargin`. If there are non-serial parameters, that limit is multiplied by `kMomentSubjectFactor`.
constexpr Index kMomentSubjectMargin = 8, kMomentSubjectFactor = 4;
/// The random effects' relative standard deviation while the error parameters are fitted first.
constexpr double kSmallEffectSd = kBoundaryOffset / 3;
/// The grid spacing of the scan along phi.
constexpr double kPhiScanStep = 0.6;
/// The limit on random starts times rows times the squared parameter count, which approximates their cost.
constexpr Index kRandomStartBudget = 100'000'000;
/// The number of random starts for a large sample that has several optima.
constexpr Index kLargeSampleStartCount = 4;
/// The number of random starts for a small sample, or after an unreliable optimum.
constexpr Index kSmallSampleStartCount = 16;
/// If such a sample's likelihood may be multimodal, the larger of these two counts applies instead.
constexpr Index kMinMultimodalStartCount = 64, kMultimodalStartsPerParameter = 8;
/// With fewer rows per covariance parameter than this, the likelihood is assumed to be multimodal.
constexpr Index kMultimodalRowsPerParameter = 15;
/// The kinds of random start, which alternate. Kind 0 is a small perturbation of a default start.
constexpr Index kFarStart = 1, kCollinearStart = 2, kSingularStart = 3, kStartKindCount = 4;
/// Scales the perturbation of several serial parameters, except in a far start.
constexpr double kNearPhiScale = 0.5;
/// A collinear start scales the roots' perturbation by the first factor, and every standard deviation after the first
/// by the second.
constexpr double kCollinearRootScale = 2, kCollinearDiagonalScale = 0.1;
/// The magnitude of the largest perturbation of phi in a singular start.
constexpr double kSingularPhiShift = 3.5;

/// Returns a start at `phi` whose random-effect standard deviation is the first local optimum on `kStartingEffectSds`.
Vector choose_effect_scale(Likelihood& likelihood, const Vector& phi) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  if (likelihood.design().covariance_model().effect_count() == 0)
    return parameterization.make_point(0, kStartingNuggetSd, phi);
  Vector best_point;
  double min_value = kInfinity;
  for (double effect_sd : kStartingEffectSds) {
    const Vector x = parameterization.make_point(effect_sd, kStartingNuggetSd, phi);
    const double value = likelihood.compute_value(x, nullptr);
    if (best_point.size() > 0 && !(value < min_value)) break;
    best_point = x;
    min_value = value;
  }
  return best_point;
}

/// Returns `x` with a nugget that dominates the process. The random effects are scaled up too, which roughly preserves
/// their fraction of the total variance.
Vector make_large_nugget_start(const Parameterization& parameterization, Vector x) {
  for (Index i = 0; i < parameterization.root_count(); ++i)
    x[i] = std::asinh(kLargeNuggetSd * (i + 1 < parameterization.root_count() ? std::sinh(x[i]) : 1));
  return x;
}

}  // namespace

SerialStarts find_serial_starts(const Design& design) {
  const Parameterization& parameterization = design.parameterization();
  SerialStarts starts{parameterization.structure().list_starts()};
  const auto compute_residuals = [&]() -> Vector {
    const auto combination = design.basis().col(design.coefficient_count());
    return design.data().x * combination.head(design.coefficient_count()) +
           design.data().y * combination[design.coefficient_count()];
  };
  if (const auto moments = parameterization.structure().compute_moment_start(design.schedule(), compute_residuals)) {
    const Index min_subject_count =
        (design.schedule().compute_max_visit_count() + kMomentSubjectMargin) *
        (parameterization.size() == parameterization.serial_parameter_count() ? 1 : kMomentSubjectFactor);
    starts.is_well_supported = parameterization.structure().compute_min_support() > min_subject_count;
    if (starts.is_well_supported) starts.phi.clear();
    starts.phi.push_back(*moments);
  }
  return starts;
}

StartGenerator::StartGenerator(Likelihood& likelihood)
    : likelihood_(likelihood), design_(likelihood.design()), parameterization_(design_.parameterization()) {
  const SerialStarts serial_starts = find_serial_starts(design_);
  const auto parameter_count = static_cast<double>(parameterization_.size());
  is_small_sample_ = !serial_starts.is_well_supported && parameter_count > 1 &&
                     static_cast<double>(design_.series_count()) < kMinSubjectsPerParameter * parameter_count &&
                     static_cast<double>(design_.row_count()) < kMinRowsPerParameter * parameter_count;
  for (const Vector& phi : serial_starts.phi) {
    default_starts_.push_back(choose_effect_scale(likelihood, phi));
    if (parameterization_.has_nugget())
      default_starts_.push_back(make_large_nugget_start(parameterization_, default_starts_.back()));
  }
}

std::optional<Vector> StartGenerator::fit_errors_first() const {
  if (design_.covariance_model().effect_count() == 0 || parameterization_.serial_parameter_count() == 0 ||
      !(design_.covariance_model().has_groups() || is_small_sample_))
    return std::nullopt;
  const Vector& start_point = default_starts_.front();
  const Index effect_parameter_count = parameterization_.root_count() - parameterization_.has_nugget();
  Box box = parameterization_.bounds();
  box.lower.head(effect_parameter_count) = box.upper.head(effect_parameter_count) =
      parameterization_.make_point(kSmallEffectSd, 0, parameterization_.get_serial_part(start_point))
          .head(effect_parameter_count);
  return minimize(likelihood_, box, start_point).x;
}

std::optional<Vector> StartGenerator::scan_serial_parameter(const Minimum& best_optimum) const {
  if (parameterization_.serial_parameter_count() != 1 || likelihood_.is_partitioned()) return std::nullopt;
  const Index i = parameterization_.root_count();
  const auto [min_start, max_start] =
      std::ranges::minmax(default_starts_, {}, [&](const Vector& start_point) { return start_point[i]; });
  std::optional<Vector> best_point;
  double min_value = best_optimum.value - kDevianceTolerance;
  Vector x = best_optimum.x;
  const double bound = parameterization_.bounds().lower[i];
  for (x[i] = bound; x[i] < max_start[i]; x[i] = std::max(x[i] + kPhiScanStep, min_start[i])) {
    const double value = likelihood_.compute_value(x, nullptr);
    if (!(value < min_value)) continue;
    best_point = x;
    min_value = value;
  }
  return best_point;
}

std::vector<Submodel> StartGenerator::list_submodels() const {
  const Index root_count = parameterization_.root_count(), serial_count = parameterization_.serial_parameter_count();
  const Index effect_root_count = root_count - parameterization_.has_nugget();
  const Index ratio_count = parameterization_.size() - root_count - serial_count;
  std::vector<Submodel> submodels;
  const auto add_submodel = [&](Index first_parameter, Index parameter_count, double value) {
    Submodel& submodel = submodels.emplace_back(parameterization_.bounds(), default_starts_.front());
    for (Vector* x : {&submodel.box.lower, &submodel.box.upper, &submodel.start})
      x->segment(first_parameter, parameter_count).setConstant(value);
  };
  if (serial_count == 1) {
    add_submodel(root_count, 1, parameterization_.bounds().lower[root_count]);
    add_submodel(root_count, 1, parameterization_.bounds().upper[root_count]);
  }
  // In a large sample, the submodels below lie in the basin of a default start.
  if (!is_small_sample_) return submodels;
  if (serial_count > 1) add_submodel(root_count + 1, serial_count - 1, 0);
  if (parameterization_.has_nugget()) add_submodel(effect_root_count, 1, 0);
  if (effect_root_count > 0 && effect_root_count < parameterization_.size()) add_submodel(0, effect_root_count, 0);
  if (ratio_count > 0) add_submodel(root_count + serial_count, ratio_count, 0);
  return submodels;
}

Vector StartGenerator::move_off_limit(Vector x) const {
  const Index i = parameterization_.root_count();
  x[i] = std::ranges::min(default_starts_, {},
                          [&](const Vector& start_point) { return std::abs(start_point[i] - x[i]); })[i];
  return x;
}

Index StartGenerator::count_random_starts(bool is_unreliable, bool has_multiple_optima) const {
  const Index parameter_count = parameterization_.size(), row_count = design_.row_count();
  const Index max_start_count = kRandomStartBudget / std::max<Index>(parameter_count * parameter_count * row_count, 1);
  if (!is_small_sample_ && !is_unreliable) {
    // With one serial parameter, no nugget and no groups, local optima differ in phi, which the default starts cover.
    const bool is_covered = parameterization_.serial_parameter_count() == 1 && !parameterization_.has_nugget() &&
                            !design_.covariance_model().has_groups();
    return has_multiple_optima && !is_covered ? std::min<Index>(max_start_count, kLargeSampleStartCount) : 0;
  }
  // Group ratios scale the errors but not the random effects, so the two trade off along nearly flat ridges.
  const bool is_multimodal = row_count < kMultimodalRowsPerParameter * parameter_count ||
                             (design_.covariance_model().has_groups() && design_.covariance_model().effect_count() > 0);
  return std::min(max_start_count,
                  is_multimodal || has_multiple_optima
                      ? std::max<Index>(kMinMultimodalStartCount, kMultimodalStartsPerParameter * parameter_count)
                      : kSmallSampleStartCount);
}

Vector StartGenerator::draw_random_start(Index start_index, Rng& rng) const {
  const Index kind = start_index % kStartKindCount;
  const Vector& centre = default_starts_[start_index / kStartKindCount % std::ssize(default_starts_)];
  Vector perturbation(parameterization_.size());
  fill_normal(rng, as_span(perturbation));
  auto phi_perturbation = parameterization_.get_serial_part(perturbation);
  if (kind != kFarStart && phi_perturbation.size() > 1) phi_perturbation *= kNearPhiScale;
  if (kind == kCollinearStart) perturbation.head(parameterization_.root_count()) *= kCollinearRootScale;
  if (kind == kSingularStart && phi_perturbation.size() > 0) {
    Index largest_index;
    phi_perturbation.cwiseAbs().maxCoeff(&largest_index);
    phi_perturbation[largest_index] = std::copysign(kSingularPhiShift, phi_perturbation[largest_index]);
  }
  Vector x = centre + perturbation;
  for (Index i = 1; kind == kCollinearStart && i < parameterization_.root_count(); ++i)
    x[i] *= parameterization_.is_standard_deviation(i) ? kCollinearDiagonalScale : 1;
  return x;
}

}  // namespace longcop::mixed
