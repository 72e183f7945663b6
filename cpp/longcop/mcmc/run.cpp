#include "longcop/mcmc/run.hpp"

#include <algorithm>

#include "longcop/mcmc/diagnostics.hpp"
#include "longcop/runtime/exceptions.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::mcmc {
namespace {

/// The initial number of draws and the limit on stored values, over all chains, if `draws` is not specified.
constexpr Index kInitialDraws = 4000, kMaxAutomaticValues = 50'000'000;
/// Such a run stops once every bulk and tail ESS reaches `kTargetEss` and every R-hat is below `kTargetRHat`.
constexpr double kTargetEss = 1000, kTargetRHat = 1.01;
/// The limit on stored values for any run, which corresponds to 8 GB.
constexpr Index kMaxValues = 1'000'000'000;
/// The minimum initial length of each chain.
constexpr Index kMinInitialDrawsPerChain = 250;
/// An extension aims at `kExtensionMargin` times the target ESS, and multiplies the run's length by a factor in this
/// range.
constexpr double kExtensionMargin = 1.3, kMinExtensionFactor = 1.5, kMaxExtensionFactor = 4.0;

/// Returns the factor by which to multiply the run's length, which is 1 if the ESS and R-hat targets are met.
double compute_extension_factor(const Matrix& diagnostics) {
  const double min_ess = diagnostics.middleCols(3, 2).minCoeff(), max_r_hat = diagnostics.col(5).maxCoeff();
  if (min_ess >= kTargetEss && max_r_hat < kTargetRHat) return 1;
  return std::clamp(kExtensionMargin * kTargetEss / min_ess, kMinExtensionFactor, kMaxExtensionFactor);
}

}  // namespace

std::vector<Index> compute_warmup_windows(Index iterations) {
  std::vector<Index> lengths;
  // The windows end at these percentages of `iterations`.
  for (Index assigned_count = 0; Index percent : {6, 20, 45, 85, 100}) {
    const Index window_length = iterations * percent / 100 - assigned_count;
    if (window_length == 0 || (window_length < kMinAdaptationDraws && percent < 100)) continue;
    assigned_count += lengths.emplace_back(window_length);
  }
  return lengths;
}

Draws run_chains(const SamplerOptions& options, Chains& chains) {
  const Index recorded_count = chains.recorded_value_count();
  const Index initial_draws = std::max<Index>(ceil_divide(kInitialDraws, options.chains), kMinInitialDrawsPerChain);
  if (const Index total_draws = options.draws.value_or(initial_draws) * options.chains;
      total_draws > kMaxValues / recorded_count) {
    throw ModelError(format_message(total_draws, " draws of this model would take over 8 GB. Reduce draws or chains."));
  }
  const Index max_draws =
      options.draws.value_or(std::min(options.max_draws, kMaxAutomaticValues / recorded_count) / options.chains);
  // A run with specified `draws` also pauses after `initial_draws`, so that it can adapt again if it has not converged.
  Index target_draws = std::min(initial_draws, options.draws.value_or(initial_draws));
  Draws draws{Matrix(0, recorded_count), {}, options.warmup.value_or(chains.get_default_warmup()), {}};
  options.progress.planned = (draws.warmup + options.draws.value_or(target_draws)) * options.chains;
  chains.warm_up(draws.warmup);

  for (Index completed_draws = 0; completed_draws < target_draws;) {
    // Adaptation happens only a finite number of times, so the chains retain the correct limiting distribution.
    if (completed_draws > 0 && compute_extension_factor(draws.diagnostics) > 1) chains.adapt_after_nonconvergence();
    options.progress.planned = (draws.warmup + options.draws.value_or(target_draws)) * options.chains;
    Matrix extended_values(target_draws * options.chains, recorded_count);
    for (Index c = 0; c < options.chains; ++c)
      extended_values.middleRows(c * target_draws, completed_draws) =
          draws.values.middleRows(c * completed_draws, completed_draws);
    draws.values = std::move(extended_values);
    parallel_for(options.chains, options.threads, [&](Index chain_index) {
      chains.run_iterations(chain_index, draws.values.middleRows(chain_index * target_draws + completed_draws,
                                                                 target_draws - completed_draws));
    });
    completed_draws = target_draws;
    draws.diagnostics = compute_diagnostics_table(draws.values.leftCols(chains.reported_value_count()), options.chains,
                                                  options.threads);
    target_draws =
        options.draws.value_or(std::min(max_draws, static_cast<Index>(compute_extension_factor(draws.diagnostics) *
                                                                      static_cast<double>(completed_draws))));
  }
  for (Index c = 0; c < options.chains; ++c) {
    for (Index draw : chains.list_divergent_draws(c))
      draws.divergent_draws.push_back(c * (draws.values.rows() / options.chains) + draw);
  }
  return draws;
}

}  // namespace longcop::mcmc
