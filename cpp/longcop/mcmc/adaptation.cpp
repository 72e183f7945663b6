#include "longcop/mcmc/adaptation.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/math/linalg.hpp"

namespace longcop::mcmc {
namespace {

/// The main proposal components have this many degrees of freedom, plus the dimension.
constexpr double kBaseBulkDf = 8;
/// The minimum weight of a mode in the initial proposal.
constexpr double kMinInitialModeWeight = 0.1;
/// The relative scale, relative weight and degrees of freedom of the heavy-tailed copy of each fitted component.
constexpr double kHeavyTailScale = 1.5, kHeavyTailWeight = 0.08, kHeavyTailDf = 3;
/// The relative scale, weight and degrees of freedom of the defensive component, whose covariance is diagonal.
constexpr double kDefensiveScale = 1.5, kDefensiveWeight = 0.05, kDefensiveDf = 2;
/// The weight of the initial approximation is the square of its acceptance rate's excess over the threshold, in units
/// of the scale and limited to the maximum.
constexpr double kApproximationRateThreshold = 0.55, kApproximationRateScale = 0.15, kMaxApproximationExcess = 1.7;
/// The weights that the initial approximation's modes and tails retain, whatever its acceptance rate.
constexpr double kExtraMultimodalWeight = 0.05, kExtraUnimodalWeight = 0.02, kMaxExtraTailWeight = 0.015;
/// After nonconvergence, Hamiltonian transitions become this many times as frequent.
constexpr Index kNonconvergenceIntervalDivisor = 4;
/// From the minimum acceptance rate upward, an iteration makes enough independence proposals to accept about the target
/// number.
constexpr double kMinRepeatRate = 0.1, kTargetAcceptedProposals = 0.9;
/// Thresholds on the acceptance rate of independence proposals.
constexpr double kVeryHighRate = 0.7, kHighRate = 0.5, kModerateRate = 0.3, kLowRate = 0.15;
/// The number of iterations per Hamiltonian transition above each of those thresholds.
constexpr Index kVeryHighRateInterval = 32, kHighRateInterval = 12, kModerateRateInterval = 6, kLowRateInterval = 3;

Matrix stack_columns(const std::vector<Vector>& vectors, Index row_count) {
  Matrix columns(row_count, vectors.size());
  for (Index i = 0; i < columns.cols(); ++i) columns.col(i) = vectors[i];
  return columns;
}

double compute_bulk_df(Index dimensions) { return kBaseBulkDf + static_cast<double>(dimensions); }

}  // namespace

Adaptation::Adaptation(PosteriorApproximation approximation)
    : root(approximation.modes.front().root),
      log_step(compute_default_log_step()),
      approximation_(std::move(approximation)) {
  for (const GaussianComponent& mode : modes())
    proposal.add_component(mode, std::max(mode.weight, kMinInitialModeWeight), compute_bulk_df(root.rows()));
  for (const GaussianComponent& tail : approximation_.tails)
    proposal.add_component(tail, tail.weight, compute_bulk_df(root.rows()));
}

double Adaptation::compute_default_log_step() const { return -std::log(static_cast<double>(root.rows())) / 4; }

void Adaptation::adapt_metric(const std::vector<WindowStatistics>& chains) {
  // For a normal posterior, the geometric mean of the draws' covariance and the inverse of the gradients' covariance
  // equals the posterior covariance, even with few draws. In whitened coordinates, adding the identity regularises the
  // directions that the draws do not span.
  const Index dimension = root.rows();
  Matrix draw_scatter = Matrix::Identity(dimension, dimension), gradient_scatter = draw_scatter;
  std::vector<Vector> pooled_draws;
  for (const WindowStatistics& chain : chains) {
    pooled_draws.insert(pooled_draws.end(), chain.draws.begin(), chain.draws.end());
    if (chain.endpoints.empty()) continue;
    Matrix endpoints = stack_columns(chain.endpoints, dimension),
           gradients = root.transpose() * stack_columns(chain.gradients, dimension) / 2;
    root.triangularView<Eigen::Lower>().solveInPlace(endpoints);
    for (Matrix* columns : {&endpoints, &gradients}) columns->colwise() -= columns->rowwise().mean().eval();
    draw_scatter += endpoints * endpoints.transpose();
    gradient_scatter += gradients * gradients.transpose();
  }
  const Matrix gradient_root = compute_symmetric_power(gradient_scatter, 0.5),
               inverse_gradient_root = root * compute_symmetric_power(gradient_scatter, -0.5);
  Matrix factor = gradient_root * draw_scatter;
  factor = inverse_gradient_root * compute_symmetric_power(factor * gradient_root, 0.25);
  root = compute_cholesky(factor * factor.transpose());
  // A step size that a poor metric has reduced would recover slowly, so move it a third of the way to the default.
  log_step = std::max(log_step, (2 * log_step + compute_default_log_step()) / 3);

  Matrix draws(dimension, previous_draws_.cols() + std::ssize(pooled_draws));
  draws.leftCols(previous_draws_.cols()) = previous_draws_.reshaped(dimension, previous_draws_.cols());
  draws.rightCols(std::ssize(pooled_draws)) = previous_draws_ = stack_columns(pooled_draws, dimension);
  proposal = {};
  for (GaussianComponent& component : fit_gaussian_mixture(draws, root)) {
    proposal.add_component(component, component.weight, compute_bulk_df(dimension));
    // Add a wider copy with heavier tails than the posterior's, so that a chain cannot become stuck in a tail.
    component.root *= kHeavyTailScale;
    proposal.add_component(component, kHeavyTailWeight * component.weight, kHeavyTailDf);
  }
  // The defensive component covers regions that are in two tails at once, as when two variances are both near 0. No
  // fitted component covers them.
  const Vector marginal_sds =
      (draws.colwise() - draws.rowwise().mean()).rowwise().norm() / std::sqrt(static_cast<double>(draws.cols()));
  proposal.add_component(
      {1, draws.rowwise().mean(), (kDefensiveScale * marginal_sds.cwiseMax(root.diagonal())).asDiagonal()},
      kDefensiveWeight, kDefensiveDf);
  // Retain the initial modes and tails, in case every chain missed one. If the initial approximation had a high
  // acceptance rate, it is also more accurate than a fit to few draws, so it gets a large weight.
  const double approximation_weight =
      std::pow(std::clamp((*initial_acceptance_rate_ - kApproximationRateThreshold) / kApproximationRateScale, 0.0,
                          kMaxApproximationExcess),
               2);
  for (const GaussianComponent& mode : modes())
    proposal.add_component(
        mode, approximation_weight * mode.weight + (modes().size() > 1 ? kExtraMultimodalWeight : kExtraUnimodalWeight),
        compute_bulk_df(dimension));
  for (const GaussianComponent& tail : approximation_.tails)
    proposal.add_component(tail, approximation_weight * tail.weight + std::min(tail.weight, kMaxExtraTailWeight),
                           compute_bulk_df(dimension) / 2);
}

void Adaptation::adapt_after_nonconvergence(const std::vector<WindowStatistics>& chains) {
  initial_acceptance_rate_ = 0;
  adapt_step_size(chains);
  adapt_metric(chains);
  iterations_per_trajectory = ceil_divide(iterations_per_trajectory, kNonconvergenceIntervalDivisor);
}

void Adaptation::adapt_step_size(const std::vector<WindowStatistics>& chains) {
  double proposal_count = 0, accepted_count = 0;
  log_step = 0;
  for (const WindowStatistics& chain : chains) {
    proposal_count += chain.proposal_count;
    accepted_count += chain.accepted_count;
    log_step += chain.log_step / static_cast<double>(chains.size());
  }
  // A Hamiltonian transition costs at least as much as twenty independence proposals.
  const double acceptance_rate = accepted_count / proposal_count;
  initial_acceptance_rate_ = initial_acceptance_rate_.value_or(acceptance_rate);
  proposals_per_iteration = acceptance_rate < kMinRepeatRate
                                ? 1
                                : std::max<Index>(std::lround(kTargetAcceptedProposals / acceptance_rate), 1);
  iterations_per_trajectory = acceptance_rate > kVeryHighRate   ? kVeryHighRateInterval
                              : acceptance_rate > kHighRate     ? kHighRateInterval
                              : acceptance_rate > kModerateRate ? kModerateRateInterval
                              : acceptance_rate > kLowRate      ? kLowRateInterval
                                                                : 1;
}

}  // namespace longcop::mcmc
