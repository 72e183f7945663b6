#pragma once

#include <vector>

#include "longcop/mcmc/proposal.hpp"
#include "longcop/mcmc/target.hpp"

namespace longcop::mcmc {

/// A normal mixture approximation of a posterior, computed by optimisation before sampling. Each weight is the
/// component's mass relative to that of the largest mode.
struct PosteriorApproximation {
  /// The modes with non-negligible mass, in decreasing order of mass. It is empty if the search with the lowest
  /// deviance diverges, as happens for an improper posterior.
  std::vector<GaussianComponent> modes;
  /// Components that cover long or curved tails which the modes' normal approximations miss, such as the tail toward a
  /// variance of 0. A short run would not reach these regions otherwise.
  std::vector<GaussianComponent> tails;
};

PosteriorApproximation approximate_posterior(Target& target, const std::vector<Vector>& initial_points);
/// Returns one component at the best point that is reached from `initial_points`. Use it for a density that is not
/// differentiable everywhere, on which the searches do not converge.
PosteriorApproximation approximate_nonsmooth_posterior(Target& target, const std::vector<Vector>& initial_points);

}  // namespace longcop::mcmc
