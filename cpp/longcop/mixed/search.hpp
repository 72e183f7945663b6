#pragma once

#include <vector>

#include "longcop/mixed/likelihood.hpp"

/// The global search for the maximum likelihood. A function that returns several optima returns distinct ones, sorted
/// with the best first.
namespace longcop::mixed {

/// Deviances that differ by less than this are considered equal.
inline constexpr double kDevianceTolerance = 1e-6;

/// Returns whether the search diverged toward an infinite likelihood, as when a variance can shrink to 0 around rows
/// that are fitted exactly.
bool is_unbounded(const Minimum& optimum);
inline bool is_estimate(const Minimum& optimum) { return optimum.converged && !is_unbounded(optimum); }

/// Returns whether the likelihood is flat in a serial parameter at `optimum`, so that a gradient search cannot leave
/// it.
bool is_on_plateau(const Parameterization& parameterization, const Minimum& optimum);

/// If `optimum` is on a plateau, returns the fit at the serial parameter's limit, provided that its deviance is no
/// higher within tolerance. Otherwise returns `optimum`. The parameters in `fixed_parameters` stay at 0.
Minimum move_to_limit(Likelihood& likelihood, const Minimum& optimum, const std::vector<Index>& fixed_parameters = {});

/// Searches from starts that cover the parameter space, and from the optimum of each submodel whose deviance is below
/// the best one plus `submodel_margin`.
std::vector<Minimum> find_optima(Likelihood& likelihood, double submodel_margin = -kDevianceTolerance);

/// A starting point and Hessian approximation for a sample that resembles one already fitted.
struct WarmStart {
  Vector x;
  Matrix curvature;
  /// Whether the curvature was measured away from any plateau.
  bool is_regular;
};
WarmStart make_warm_start(const Parameterization& parameterization, const Minimum& optimum);
/// Returns a warm start for each of `optima` that could be the best on a similar sample.
std::vector<WarmStart> make_warm_starts(const Parameterization& parameterization, const std::vector<Minimum>& optima);

/// Returns the local optimum that a search from `warm_start` reaches.
Minimum minimize_from(Likelihood& likelihood, const WarmStart& warm_start);

/// Searches from `starts`, and also calls `find_optima` unless the sample is large and the best result is a regular
/// optimum close to one of `starts`.
std::vector<Minimum> find_optima_from(Likelihood& likelihood, const std::vector<WarmStart>& starts);

/// Loads the design's observed response into `likelihood`, and returns its optima.
std::vector<Minimum> search_full_sample(Likelihood& likelihood);

/// Returns series weights that select about `subject_count` subjects, evenly distributed over the data.
Vector make_subsample_weights(const Design& design, Index subject_count);

}  // namespace longcop::mixed
