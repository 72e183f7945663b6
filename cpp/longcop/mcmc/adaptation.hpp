#pragma once

#include <optional>
#include <vector>

#include "longcop/mcmc/approximation.hpp"

namespace longcop::mcmc {

/// The statistics of one chain over one window of iterations. The draws of a long window are thinned.
struct WindowStatistics {
  std::vector<Vector> draws;
  /// The position after each Hamiltonian transition, and the gradient at that position.
  std::vector<Vector> endpoints, gradients;
  double proposal_count = 0, accepted_count = 0;
  double log_step = 0;
};

/// The tuning parameters that all chains share. Each iteration makes `proposals_per_iteration` independence proposals,
/// which cost one density evaluation each and can move between modes. Every `iterations_per_trajectory` iterations
/// there is also a Hamiltonian transition, which does not depend on the proposal's quality. Both kernels leave the
/// posterior invariant.
class Adaptation {
 public:
  explicit Adaptation(PosteriorApproximation approximation);

  /// Refits `proposal` to the last two windows and `root` to the last one. Call `adapt_step_size` first.
  void adapt_metric(const std::vector<WindowStatistics>& chains);
  /// Sets the step size and the frequency of each kernel, from a window that used the current metric and proposal.
  void adapt_step_size(const std::vector<WindowStatistics>& chains);

  /// Adapts the step size and the metric to the draws of a run that has not converged, which reveal the regions that
  /// warm-up missed. Hamiltonian transitions become more frequent.
  void adapt_after_nonconvergence(const std::vector<WindowStatistics>& chains);

  const std::vector<GaussianComponent>& modes() const { return approximation_.modes; }

  Proposal proposal;
  Matrix root;
  double log_step;
  Index proposals_per_iteration = 1, iterations_per_trajectory = 1;

 private:
  /// Returns a log step size that suits a normal posterior whose covariance has the Cholesky factor `root`.
  double compute_default_log_step() const;

  PosteriorApproximation approximation_;
  std::optional<double> initial_acceptance_rate_;  // The acceptance rate of the first window's proposals.
  Matrix previous_draws_;
};

}  // namespace longcop::mcmc
