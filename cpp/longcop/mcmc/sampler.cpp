#include "longcop/mcmc/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/mcmc/adaptation.hpp"
#include "longcop/mcmc/nuts.hpp"
#include "longcop/runtime/interrupt.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::mcmc {
namespace {

/// The scale of a chain's initial offset from its mode, relative to that of a draw from the mode's approximation.
constexpr double kInitialDispersion = 2;
/// At transition t, the learning rate of the log step size is gain / (t + offset)^decay.
constexpr double kAdaptationGain = 2, kAdaptationOffset = 3, kAdaptationDecay = 0.6;
/// At transition t, the running average of the log step size gives the new value the weight order / (t + order).
constexpr double kAveragingOrder = 3;
/// The number of iterations between updates of the shared progress counter.
constexpr Index kProgressInterval = 16;
/// The probability that a trajectory uses a reduced step size, and the factor by which it is reduced.
constexpr double kShortStepProbability = 0.1, kShortStepFactor = 0.3;
/// The default number of warm-up iterations per chain. With fewer than `kReferenceChainCount` chains, it is increased
/// so that the total is unchanged.
constexpr Index kWarmupPerDimension = 60, kMinWarmup = 200, kMaxWarmup = 500, kReferenceChainCount = 4;
/// The first window's draws are discarded up to their count divided by this.
constexpr Index kBurnInDivisor = 3;

class Chain {
 public:
  /// Starts from an overdispersed draw around `mode`, so that agreement between chains is evidence of mixing. The
  /// offset is halved until the density is finite.
  Chain(std::unique_ptr<Target> target, const GaussianComponent& mode, const Rng& rng, Progress& progress)
      : target_(std::move(target)), nuts_(*target_), rng_(rng), progress_(progress) {
    Vector offset(mode.mean.size());
    fill_normal(rng_, as_span(offset));
    for (offset = kInitialDispersion * mode.root * offset; true; offset /= 2) {
      state_.value = target_->compute_value(state_.position = mode.mean + offset, nullptr);
      if (std::isfinite(state_.value) || state_.position == mode.mean) break;
    }
  }

  const Target& target() const { return *target_; }
  const std::vector<Index>& divergent_draws() const { return divergent_draws_; }

  /// Runs one iteration per row of `values`. If `values` has no columns, this is warm-up and the step size adapts.
  /// Otherwise the step size is fixed and each row receives a draw.
  WindowStatistics run_iterations(const Adaptation& adaptation, MatrixRef values) {
    constexpr Index kMaxStoredDraws = 1000;
    WindowStatistics statistics{.draws = {}, .endpoints = {}, .gradients = {}, .log_step = adaptation.log_step};
    const bool is_warmup = values.cols() == 0;
    double log_step = adaptation.log_step, transition_count = 0;
    Vector row(values.cols());
    for (Index i = 0; i < values.rows(); ++i) {
      statistics.accepted_count += run_independence_proposals(adaptation, i == 0);
      statistics.proposal_count += static_cast<double>(adaptation.proposals_per_iteration);
      const auto result = run_transition(adaptation, log_step);
      if (i % ceil_divide(values.rows(), kMaxStoredDraws) == 0) statistics.draws.push_back(state_.position);
      if (result && std::ssize(statistics.endpoints) < kMaxStoredDraws) {
        statistics.endpoints.push_back(state_.position);
        statistics.gradients.push_back(nuts_.gradient());
      }
      if (target_->update_latent(state_, rng_)) nuts_.invalidate_cache();
      if (!is_warmup) {
        if (result && result->divergent) divergent_draws_.push_back(draw_count_);
        ++draw_count_;
        target_->record_draw(state_.position, rng_, row);
        values.row(i) = row;
      } else if (result) {
        // This is the Robbins-Monro recursion, with a running average that downweights early iterates.
        log_step += (result->acceptance - target_->target_acceptance()) * kAdaptationGain /
                    std::pow(++transition_count + kAdaptationOffset, kAdaptationDecay);
        statistics.log_step +=
            (log_step - statistics.log_step) * kAveragingOrder / (transition_count + kAveragingOrder);
      }
    }
    return statistics;
  }

 private:
  /// Starts an iteration with its independence proposals, and returns the sum of their acceptance probabilities.
  double run_independence_proposals(const Adaptation& adaptation, bool has_new_proposal) {
    check_interrupt();
    if (++iteration_ % kProgressInterval == 0) progress_.finished += kProgressInterval;
    if (has_new_proposal || std::isnan(log_proposal_)) log_proposal_ = adaptation.proposal.log_density(state_.position);
    double accepted_count = 0;
    for (Index i = 0; i < adaptation.proposals_per_iteration; ++i) {
      adaptation.proposal.draw_position(rng_, trial_.position);
      trial_.value = target_->compute_value(trial_.position, nullptr);
      if (!std::isfinite(trial_.value)) continue;
      const double log_proposal = adaptation.proposal.log_density(trial_.position);
      const double acceptance_probability =
          std::exp(std::min((state_.value - trial_.value) / 2 + log_proposal_ - log_proposal, 0.0));
      accepted_count += acceptance_probability;
      if (!(draw_uniform(rng_) < acceptance_probability)) continue;
      std::swap(state_, trial_);
      log_proposal_ = log_proposal;
    }
    return accepted_count;
  }

  std::optional<Nuts::TransitionResult> run_transition(const Adaptation& adaptation, double log_step) {
    if (iteration_ % adaptation.iterations_per_trajectory != 0) return std::nullopt;
    log_proposal_ = kNaN;
    // An occasional smaller step lets the chain enter regions of high curvature, where the adapted step size is too
    // large.
    const double step_factor = draw_uniform(rng_) < kShortStepProbability ? kShortStepFactor : 1;
    return nuts_.run_transition(state_, adaptation.root, step_factor * std::exp(log_step), rng_);
  }

  std::unique_ptr<Target> target_;
  Nuts nuts_;
  Rng rng_;
  Progress& progress_;
  State state_, trial_;
  double log_proposal_ = kNaN;
  Index iteration_ = 0, draw_count_ = 0;
  std::vector<Index> divergent_draws_;
};

/// Chains that share one `Adaptation`, which is fitted to their pooled statistics.
class PooledChains final : public Chains {
 public:
  PooledChains(const SamplerOptions& options, PosteriorApproximation approximation,
               const std::function<std::unique_ptr<Target>(int)>& make_target)
      : threads_(options.threads),
        adaptation_(std::move(approximation)),
        chains_(options.chains),
        statistics_(options.chains) {
    const int threads_per_chain = std::max(options.threads / static_cast<int>(options.chains), 1);
    parallel_for_streams(options.chains, options.seed, options.threads, [&] {
      return [&](Index chain_index, Rng& rng) {
        chains_[chain_index].emplace(make_target(threads_per_chain),
                                     adaptation_.modes()[chain_index % std::ssize(adaptation_.modes())], rng,
                                     options.progress);
      };
    });
  }

  Index recorded_value_count() const override { return chains_[0]->target().recorded_value_count(); }
  Index reported_value_count() const override { return chains_[0]->target().reported_value_count(); }
  Index get_default_warmup() const override {
    return std::clamp<Index>(kWarmupPerDimension * adaptation_.root.rows(), kMinWarmup, kMaxWarmup) *
           kReferenceChainCount / std::min<Index>(std::ssize(chains_), kReferenceChainCount);
  }

  /// The last window adapts only the step size, and not the metric or the proposal.
  void warm_up(Index iterations) override {
    const std::vector<Index> window_lengths = compute_warmup_windows(iterations);
    for (const Index& window_length : window_lengths) {
      parallel_for(std::ssize(chains_), threads_, [&](Index chain_index) {
        Matrix empty_values(window_length, 0);
        run_iterations(chain_index, empty_values);
      });
      if (window_length >= kMinAdaptationDraws) adaptation_.adapt_step_size(statistics_);
      if (&window_length == &window_lengths.back()) return;
      // The start of the first window is the transient from the initial values, so discard it.
      for (WindowStatistics& chain : statistics_) {
        if (&window_length == &window_lengths.front())
          chain.draws.erase(chain.draws.begin(), chain.draws.begin() + std::ssize(chain.draws) / kBurnInDivisor);
      }
      adaptation_.adapt_metric(statistics_);
    }
  }

  void run_iterations(Index chain, MatrixRef values) override {
    statistics_[chain] = chains_[chain]->run_iterations(adaptation_, values);
  }
  void adapt_after_nonconvergence() override { adaptation_.adapt_after_nonconvergence(statistics_); }
  std::vector<Index> list_divergent_draws(Index chain) const override { return chains_[chain]->divergent_draws(); }

 private:
  int threads_;
  Adaptation adaptation_;
  std::vector<std::optional<Chain>> chains_;
  std::vector<WindowStatistics> statistics_;
};

}  // namespace

Draws sample(const SamplerOptions& options, PosteriorApproximation approximation,
             const std::function<std::unique_ptr<Target>(int)>& make_target) {
  PooledChains chains(options, std::move(approximation), make_target);
  return run_chains(options, chains);
}

}  // namespace longcop::mcmc
