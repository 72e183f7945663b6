#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "longcop/math/types.hpp"

namespace longcop::mcmc {

/// Iteration counts over all chains, which a front end may read while it polls.
struct Progress {
  std::atomic<Index> finished = 0, planned = 0;
};

struct SamplerOptions {
  Index chains;
  /// Counts per chain. If `draws` is empty, the run continues until it meets the ESS and R-hat targets or has
  /// `max_draws` draws over all chains.
  std::optional<Index> draws, warmup;
  std::uint64_t seed;
  int threads;
  Progress& progress;
  Index max_draws = 128'000;
};

struct Draws {
  /// One column per recorded value, with the chains concatenated.
  Matrix values;
  /// The result of `compute_diagnostics_table` for the reported values.
  Matrix diagnostics;
  Index warmup;
  /// The rows of `values` whose Hamiltonian trajectory diverged.
  std::vector<Index> divergent_draws;
};

/// The interface between `run_chains` and the chains of a sampling algorithm. Implementations update
/// `Progress::finished`.
class Chains {
 public:
  virtual ~Chains() = default;

  /// The number of values that are stored per draw. Only the first `reported_value_count()` are checked for
  /// convergence.
  virtual Index recorded_value_count() const = 0;
  virtual Index reported_value_count() const = 0;

  virtual Index get_default_warmup() const = 0;
  virtual void warm_up(Index iterations) = 0;
  /// Fills each row of `values` with a draw from `chain`. It may be called concurrently for different chains.
  virtual void run_iterations(Index chain, MatrixRef values) = 0;
  /// Called before `run_chains` extends a run that has not met the ESS and R-hat targets.
  virtual void adapt_after_nonconvergence() {}
  /// Returns the indices of the chain's divergent draws, counted from the end of warm-up.
  virtual std::vector<Index> list_divergent_draws(Index /*chain*/) const { return {}; }
};

Draws run_chains(const SamplerOptions& options, Chains& chains);

/// Divides `iterations` of warm-up into at most five windows and returns their lengths. A sampler may adapt after each
/// window.
std::vector<Index> compute_warmup_windows(Index iterations);
/// A shorter window is merged into the next one, unless it is the last.
inline constexpr Index kMinAdaptationDraws = 10;

}  // namespace longcop::mcmc
