#include "longcop/mixed/fit.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/mixed/identification.hpp"
#include "longcop/mixed/search.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::mixed {
namespace {

/// Returns the order in which redundant parameters are considered for fixing at 0. Complete components come first: a
/// one-parameter structure, then the roots, and only then the remaining parameters.
std::vector<Index> list_fixing_order(const Parameterization& parameterization) {
  std::vector<Index> order;
  if (parameterization.serial_parameter_count() == 1) order.push_back(parameterization.root_count());
  for (Index i = parameterization.root_count() - 1; i >= 0; --i) order.push_back(i);
  for (Index i = parameterization.size() - 1; i >= parameterization.root_count(); --i) {
    if (i != parameterization.root_count() || parameterization.serial_parameter_count() != 1) order.push_back(i);
  }
  return order;
}

/// Among the points that attain the maximum, moves `best_optimum` to one whose redundant parameters are 0, and updates
/// `status`.
void fix_redundant_parameters(Likelihood& likelihood, Matrix flat_directions, Minimum& best_optimum,
                              std::vector<Status>& status) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  // A parameter is confounded if its row of `flat_directions` has a larger norm than this.
  constexpr double kMinFlatLoading = 1e-4;
  for (Index i = 0; i < flat_directions.rows(); ++i) {
    if (flat_directions.row(i).norm() > kMinFlatLoading) status[i] = Status::kConfounded;
  }
  Box box = parameterization.bounds();
  for (Index i : list_fixing_order(parameterization)) {
    if (flat_directions.row(i).norm() <= kMinFlatLoading) continue;
    Box fixed_box = box;
    fixed_box.lower[i] = fixed_box.upper[i] = 0;
    const Minimum refit = minimize(likelihood, fixed_box, best_optimum.x);
    if (!refit.converged || refit.value > best_optimum.value + kDevianceTolerance) continue;
    best_optimum = refit;
    box = fixed_box;
    status[i] = Status::kFixed;
    const Vector removed_direction = flat_directions.row(i).normalized();
    flat_directions -= (flat_directions * removed_direction) * removed_direction.transpose();
  }
}

/// The quadratic approximation of the deviance is extrapolated at most this far toward a boundary.
constexpr double kMaxBoundaryDistance = 1.0;
/// A boundary is evaluated only if the curvature times its squared distance is at most this.
constexpr double kMaxBoundaryCurvature = 0.01;

/// Moves each parameter of `best_optimum` onto a boundary where the deviance is equal within tolerance, and updates
/// `status`.
void snap_to_boundaries(Likelihood& likelihood, Minimum& best_optimum, std::vector<Status>& status) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  for (Index i = 0; i < parameterization.size(); ++i) {
    if (status[i] == Status::kFixed ||
        (i < parameterization.root_count() && !parameterization.is_standard_deviation(i)))
      continue;
    const Box& box = parameterization.bounds();
    for (double boundary :
         parameterization.is_standard_deviation(i) ? std::vector{0.0} : std::vector{box.lower[i], box.upper[i]}) {
      // Skip the evaluation if the curvature predicts a much higher deviance at the boundary.
      const double distance = std::min(std::abs(boundary - best_optimum.x[i]), kMaxBoundaryDistance);
      if (best_optimum.hessian(i, i) * distance * distance > kMaxBoundaryCurvature) continue;
      Vector x = best_optimum.x;
      x[i] = boundary;
      if (!(likelihood.compute_value(x, nullptr) < best_optimum.value + kDevianceTolerance / 2)) continue;
      best_optimum.x = x;
      status[i] = Status::kBoundary;
      break;
    }
  }
}

/// The scale can be 0 only if some root is at least this large, which is 27 residual standard deviations.
constexpr double kMinZeroScaleRoot = 4;
/// The scale is 0 if doubling the roots increases the deviance by less than this.
constexpr double kZeroScaleTolerance = 100 * kDevianceTolerance;

/// Returns whether the residual variance is 0. The scale is profiled out, so at that boundary the roots are large and
/// doubling all of them does not increase the deviance.
bool has_zero_scale(Likelihood& likelihood, const Minimum& best_optimum) {
  const Index root_count = likelihood.design().parameterization().root_count();
  if (root_count == 0 || best_optimum.x.head(root_count).cwiseAbs().maxCoeff() < kMinZeroScaleRoot) return false;
  Vector x = best_optimum.x;
  for (Index i = 0; i < root_count; ++i) x[i] = std::asinh(2 * std::sinh(x[i]));
  return likelihood.compute_value(x, nullptr) < best_optimum.value + kZeroScaleTolerance;
}

}  // namespace

std::vector<Index> Fit::list_parameters(std::initializer_list<Status> statuses) const {
  std::vector<Index> indices;
  for (Index i = 0; i < std::ssize(status); ++i) {
    if (std::ranges::count(statuses, status[i]) > 0) indices.push_back(i);
  }
  return indices;
}

Fit fit(const Design& design, bool reml, int threads, bool is_identified) {
  Likelihood likelihood(design, reml, threads);
  const Matrix flat_directions = is_identified ? Matrix() : find_flat_directions(likelihood);
  likelihood.set_reml(reml);
  Minimum best_optimum = search_full_sample(likelihood).front();
  if (is_unbounded(best_optimum)) {
    throw NoMaximumError(
        "The likelihood has no maximum: a variance can shrink to 0 around rows that are then fitted exactly. "
        "Check that the response varies within subjects, or use a covariance model with fewer parameters.");
  }

  Fit fit;
  fit.reml = reml;
  fit.identified_count = design.parameterization().size() + 1 - flat_directions.cols();
  fit.status.assign(design.parameterization().size(), Status::kFree);
  if (flat_directions.cols() > 0) fix_redundant_parameters(likelihood, flat_directions, best_optimum, fit.status);
  best_optimum = move_to_limit(likelihood, best_optimum, fit.list_parameters({Status::kFixed}));
  snap_to_boundaries(likelihood, best_optimum, fit.status);
  fit.converged = best_optimum.converged;
  fit.is_scale_zero = has_zero_scale(likelihood, best_optimum);
  fit.singular = std::ranges::count(fit.status, Status::kBoundary) > 0 || fit.is_scale_zero;
  likelihood.set_point(best_optimum.x);
  fit.estimate = likelihood.compute_estimate();
  fit.llf = likelihood.compute_log_likelihood();
  fit.beta_covariance = likelihood.compute_beta_covariance();

  return fit;
}

}  // namespace longcop::mixed
