#include "longcop/mixed/inference/profile.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/covariance/report.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::mixed {
namespace {

/// The step along the profile of phi starts at `kInitialPhiStep` and doubles up to `kMaxPhiStep`, or up to
/// `kMaxPlateauPhiStep` on the plateau.
constexpr double kInitialPhiStep = 0.1, kMaxPhiStep = 0.8, kMaxPlateauPhiStep = 3;
/// Beyond this magnitude, phi is on the plateau near one of its limits.
constexpr double kMinPlateauPhi = 8;
/// The number of bisections that locate the confidence region's boundary in phi.
constexpr int kPhiBisectionCount = 12;
/// A reported parameter is constant if no free coordinate changes it by more than this fraction.
constexpr double kMinRelativeWidth = 1e-9;
/// One endpoint may take `kBaseEvaluationLimit` + `kRowEvaluationLimit` / row count evaluations of the likelihood.
constexpr Index kBaseEvaluationLimit = 400, kRowEvaluationLimit = 20'000'000;
/// The maximum number of multipliers that are tried for one endpoint.
constexpr int kMaxMultiplierUpdates = 25;
/// An endpoint is interpolated once the excess deviance is within this fraction of the critical value.
constexpr double kExcessTolerance = 0.01;
/// If a larger multiplier increases the distance by less than this, the parameter has reached its limit.
constexpr double kMinDistanceGain = 1e-6;
/// The limits on the factor by which one update changes the multiplier.
constexpr double kMinMultiplierFactor = 0.05, kMaxMultiplierFactor = 20.0;
/// If the multiplier's bracket has a smaller relative width than this, the profile is discontinuous there.
constexpr double kMultiplierTolerance = 1e-3;
/// A positive parameter's lower endpoint is 0 if it is below this fraction of the smallest traced value.
constexpr double kZeroEndpointFraction = 1e-6;
/// The bound on the magnitude of log(scale / estimated scale).
constexpr double kMaxLogScaleRatio = 40;

struct EvaluationLimitExceeded {};

/// The set of points whose deviance is at most `min_deviance` + `critical_value`. A point consists of x followed by
/// log(scale / estimated scale).
struct ConfidenceRegion {
  const FittedModel& fitted;
  Box box;
  double min_deviance, critical_value;

  covariance::Parameters to_parameters(const Vector& point) const {
    return {point.head(point.size() - 1), fitted.estimate.scale * std::exp(point[point.size() - 1])};
  }
  serial::ReportedParameter report_parameter(const Vector& point, Index i) const {
    return report_variances(fitted.design.covariance_model(), to_parameters(point), false)[i];
  }
};

/// Appends to `points` the profile of a structure's single parameter, from the estimate to the region's boundary in the
/// direction `sign`. The gradient vanishes on the plateau near a limit, so the searches for other parameters' endpoints
/// also start from these points.
void trace_phi_profile(const ConfidenceRegion& region, Likelihood& likelihood, double sign,
                       std::vector<Vector>& points) {
  const Index phi_index = region.fitted.design.parameterization().root_count(),
              parameter_count = region.fitted.estimate.x.size();
  Box box{region.box.lower.head(parameter_count), region.box.upper.head(parameter_count)};
  const double bound = sign < 0 ? box.lower[phi_index] : box.upper[phi_index];
  Vector x = region.fitted.estimate.x;
  const auto try_add_point = [&](double phi) {
    box.lower[phi_index] = box.upper[phi_index] = phi;
    const Minimum optimum = minimize(likelihood, box, x);
    if (!(optimum.value - region.min_deviance <= region.critical_value)) return false;
    likelihood.set_point(x = optimum.x);
    points.push_back(
        (Vector(parameter_count + 1) << x, std::log(likelihood.compute_estimate().scale / region.fitted.estimate.scale))
            .finished());
    return true;
  };
  for (double step = kInitialPhiStep; x[phi_index] != bound;
       step = std::min(2 * step, std::abs(x[phi_index]) < kMinPlateauPhi ? kMaxPhiStep : kMaxPlateauPhiStep)) {
    double outer_phi = sign * (bound - x[phi_index]) > step ? x[phi_index] + sign * step : bound;
    if (try_add_point(outer_phi)) continue;
    const std::size_t traced_count = points.size();
    for (int iteration = 0; iteration < kPhiBisectionCount; ++iteration) {
      if (const double midpoint = (x[phi_index] + outer_phi) / 2; !try_add_point(midpoint)) outer_phi = midpoint;
    }
    if (points.size() > traced_count)
      points.erase(points.begin() + static_cast<std::ptrdiff_t>(traced_count), points.end() - 1);
    return;
  }
}

/// Finds one endpoint of one interval, starting from a point in or near the region.
///
/// A reported parameter is not a coordinate of x, so a bound cannot fix it. Instead, this minimises (excess deviance)^2
/// - multiplier * distance, where the distance is the transformed change in the parameter. For every multiplier the
/// minimum lies on the profile, and the multiplier is adjusted until the excess deviance equals the critical value.
/// Squaring the excess preserves that property where the profile flattens.
class EndpointObjective final : public Objective {
 public:
  EndpointObjective(const ConfidenceRegion& region, Likelihood& likelihood, Index parameter_index, double sign)
      : region_(region), likelihood_(likelihood), parameter_index_(parameter_index), sign_(sign) {}

  /// Returns the endpoint, or NaN if the parameter does not depend on any free coordinate.
  double find_endpoint(const Vector& start_point) {
    centre_ = evaluate_parameter(start_point);
    width_ = 0;
    const double step = 1 / std::sqrt(static_cast<double>(likelihood_.design().series_count()));
    for (Index i = 0; i < start_point.size(); ++i) {
      if (region_.box.lower[i] == region_.box.upper[i]) continue;
      width_ = std::max(
          width_, std::abs(evaluate_parameter(start_point + step * Vector::Unit(start_point.size(), i)) - centre_));
    }
    if (!(width_ > kMinRelativeWidth * std::abs(centre_))) return kNaN;
    return centre_ + sign_ * width_ * std::sinh(solve_distance(start_point));
  }

  double compute_value(const Vector& point, Vector* gradient) override {
    constexpr double kStep = 1e-5;
    const double excess = compute_excess_deviance(point, gradient);
    if (gradient && std::isfinite(excess)) {
      *gradient *= 2 * excess;
      for (Index i = 0; i < point.size(); ++i) {
        const Vector step = kStep * Vector::Unit(point.size(), i);
        (*gradient)[i] -= multiplier_ * (compute_distance(point + step) - compute_distance(point - step)) / (2 * kStep);
      }
    }
    return excess * excess - multiplier_ * compute_distance(point);
  }

 private:
  double evaluate_parameter(const Vector& point) const {
    return region_.report_parameter(point, parameter_index_).value;
  }
  /// Returns the asinh of the parameter's scaled change. It is logarithmic for large changes, like the deviance as a
  /// function of a variance.
  double compute_distance(const Vector& point) const {
    return std::asinh(sign_ * (evaluate_parameter(point) - centre_) / width_);
  }

  double compute_excess_deviance(const Vector& point, Vector* gradient) {
    if (++evaluation_count_ > kBaseEvaluationLimit + kRowEvaluationLimit / likelihood_.design().row_count())
      throw EvaluationLimitExceeded{};
    const covariance::Parameters estimate = region_.to_parameters(point);
    return std::max(likelihood_.evaluate_at_scale(estimate.x, estimate.scale, gradient) - region_.min_deviance, 0.0);
  }

  /// Returns the distance at which the excess deviance equals the critical value, or the maximum attainable distance.
  double solve_distance(Vector point) {
    const double critical_value = region_.critical_value;
    multiplier_ = 4 * std::pow(critical_value, 1.5);
    double max_inside_distance = -kInfinity, min_multiplier = 0, max_multiplier = kInfinity;
    for (int iteration = 0; iteration < kMaxMultiplierUpdates; ++iteration) {
      point = minimize(*this, region_.box, point).x;
      const double excess = compute_excess_deviance(point, nullptr), distance = compute_distance(point);
      // At the minimum, the profile's derivative with respect to the distance is multiplier_ / (2 excess).
      if (std::abs(excess - critical_value) < kExcessTolerance * critical_value)
        return distance + (critical_value - excess) * 2 * excess / multiplier_;
      if (excess < critical_value) {
        if (max_multiplier == kInfinity && distance < max_inside_distance + kMinDistanceGain) return distance;
        max_inside_distance = std::max(max_inside_distance, distance);
      }
      (excess < critical_value ? min_multiplier : max_multiplier) = multiplier_;
      multiplier_ *= std::clamp(std::pow(critical_value / excess, 1.5), kMinMultiplierFactor, kMaxMultiplierFactor);
      if (!(multiplier_ > min_multiplier && multiplier_ < max_multiplier))
        multiplier_ = std::sqrt(min_multiplier * max_multiplier);
      if (max_multiplier < min_multiplier * (1 + kMultiplierTolerance))
        return std::max(max_inside_distance, distance);  // The profile jumps between two branches.
    }
    return max_inside_distance;
  }

  const ConfidenceRegion& region_;
  Likelihood& likelihood_;
  Index parameter_index_;
  double sign_;
  Index evaluation_count_ = 0;
  double centre_ = 0, width_ = 0, multiplier_ = 0;
};

/// Returns the endpoint of reported parameter `i` in the direction `sign`. `points` lie in the region, and the first is
/// the estimate. `interior_start` is an optional extra start away from the plateau. `is_traced` means that `points`
/// already contain this parameter's profile.
double find_interval_endpoint(const ConfidenceRegion& region, Likelihood& likelihood, Index i, double sign,
                              const std::vector<Vector>& points, const std::optional<Vector>& interior_start,
                              bool is_traced) {
  const Vector& extreme_point = *std::ranges::max_element(
      points, {}, [&](const Vector& point) { return sign * region.report_parameter(point, i).value; });
  const serial::ReportedParameter extreme_parameter = region.report_parameter(extreme_point, i);
  if (is_traced || extreme_parameter.limit == (sign < 0 ? 0 : kInfinity)) return extreme_parameter.displayed_value();
  EndpointObjective objective(region, likelihood, i, sign);
  double endpoint = sign * objective.find_endpoint(points.front());
  if (interior_start || sign * extreme_parameter.value > endpoint)
    endpoint = std::fmax(endpoint, sign * objective.find_endpoint(extreme_point));
  if (interior_start) endpoint = std::fmax(endpoint, sign * objective.find_endpoint(*interior_start));
  endpoint = sign * std::max(endpoint, sign * extreme_parameter.value);
  // The search can only approach 0, so a negligible lower endpoint is rounded to 0.
  const bool is_positive = extreme_parameter.kind == serial::ParameterKind::kVariance ||
                           extreme_parameter.kind == serial::ParameterKind::kPositive;
  return is_positive && sign < 0 &&
                 (endpoint < kZeroEndpointFraction * extreme_parameter.value ||
                  (extreme_parameter.value == 0 && !std::isnan(endpoint)))
             ? 0
             : endpoint;
}

}  // namespace

Matrix compute_profile_intervals(const FittedModel& fitted, const std::vector<Index>& fixed_parameters,
                                 double critical_value, int threads) {
  const Design& design = fitted.design;
  const Parameterization& parameterization = design.parameterization();
  const auto make_likelihood = [&] {
    auto likelihood = std::make_unique<Likelihood>(design, fitted.reml, 1);
    likelihood->load({design.data().y, Vector()});
    return likelihood;
  };
  const auto append_value = [](const Vector& x, double value) { return (Vector(x.size() + 1) << x, value).finished(); };
  auto main_likelihood = make_likelihood();
  ConfidenceRegion region{fitted,
                          {append_value(parameterization.bounds().lower, -kMaxLogScaleRatio),
                           append_value(parameterization.bounds().upper, kMaxLogScaleRatio)},
                          main_likelihood->compute_value(fitted.estimate.x, nullptr),
                          critical_value};
  for (Index i : fixed_parameters) region.box.lower[i] = region.box.upper[i] = 0;

  std::vector<Vector> points{append_value(fitted.estimate.x, 0)};
  const bool traces_phi = parameterization.serial_parameter_count() == 1 &&
                          std::ranges::count(fixed_parameters, parameterization.root_count()) == 0;
  for (double sign : {-1, 1}) {
    if (traces_phi) trace_phi_profile(region, *main_likelihood, sign, points);
  }
  main_likelihood.reset();
  const auto compute_phi_magnitude = [&](const Vector& point) {
    return parameterization.get_serial_part(point).lpNorm<Eigen::Infinity>();
  };
  std::optional<Vector> interior_start;
  if (compute_phi_magnitude(std::ranges::max(points, {}, compute_phi_magnitude)) > kMinPlateauPhi) {
    interior_start = std::ranges::min(points, {}, compute_phi_magnitude);
    if (!traces_phi)
      parameterization.get_serial_part(*interior_start) = parameterization.structure().list_starts().front();
  }

  const std::vector<serial::ReportedParameter> reported = report_variances(design.covariance_model(), fitted.estimate);
  Matrix endpoints(std::ssize(reported), 2);
  const auto find_interval = [&](Index i) {
    const auto likelihood = make_likelihood();
    const bool is_traced =
        traces_phi && reported[i].name == design.covariance_model().get_parameter_name(parameterization.root_count());
    for (Index column : {0, 1})
      endpoints(i, column) =
          find_interval_endpoint(region, *likelihood, i, column == 0 ? -1 : 1, points, interior_start, is_traced);
  };
  try {
    parallel_for(endpoints.rows(), threads, find_interval);
  } catch (const EvaluationLimitExceeded&) {
    endpoints.resize(0, 2);
  }
  return endpoints;
}

}  // namespace longcop::mixed
