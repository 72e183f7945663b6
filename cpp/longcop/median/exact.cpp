#include "longcop/median/exact.hpp"

#include <cmath>
#include <memory>

#include "longcop/math/linalg.hpp"
#include "longcop/mcmc/proposal.hpp"
#include "longcop/median/replica.hpp"
#include "longcop/median/report.hpp"
#include "longcop/runtime/interrupt.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::median {
namespace {

/// A chain for a mixture has this many temperatures, with likelihood powers in geometric progression from 1 to
/// `kMinPower`.
constexpr Index kTemperatureCount = 3;
constexpr double kMinPower = 0.42;
/// The limit on rows times draws for a run whose length is not specified.
constexpr Index kMaxExactWork = 16'000'000;
/// That limit is multiplied by this for a model without atoms, whose iterations are cheaper.
constexpr Index kLaplaceWorkFactor = 6;
/// The default number of warm-up iterations per chain.
constexpr Index kDefaultWarmup = 1000;
/// The number of random-walk proposals per sweep for the coefficients, for all coordinates, and for the others.
constexpr Index kCoefficientWalkSteps = 8, kJointWalkSteps = 8, kShapeWalkSteps = 4;
/// A random walk's log step adapts toward `kTargetAcceptance`, with learning rate (t + offset)^-decay at proposal t.
constexpr double kTargetAcceptance = 0.2, kAdaptationOffset = 10, kAdaptationDecay = 0.6;
/// The draws' covariance is shrunk toward the one whose Cholesky factor is this multiple of the previous factor.
constexpr double kShrinkageScale = 0.3;
/// The degrees of freedom of the independence proposal for the coefficients.
constexpr double kProposalDf = 8;

/// A random-walk Metropolis update of `coordinate_count` consecutive coordinates from `first_coordinate`, conditional
/// on the others. `log_step` adapts during warm-up.
struct RandomWalk {
  Index first_coordinate, coordinate_count;
  int repeat_count;
  Matrix root;
  double log_step = 0, adaptation_count = 0;
};

/// One power of the likelihood, with the proposals that are adapted to it.
class TemperatureLevel {
 public:
  TemperatureLevel(const Design& design, Index dimension, double likelihood_power)
      : power(likelihood_power), coefficient_count_(design.layout.coefficient_count) {
    root_ = Matrix::Identity(dimension, dimension) / std::sqrt(static_cast<double>(design.row_count()));
    for (const auto [first_coordinate, coordinate_count, repeat_count] :
         {std::array<Index, 3>{0, coefficient_count_, kCoefficientWalkSteps},
          {0, dimension, kJointWalkSteps},
          {coefficient_count_, dimension - coefficient_count_, kShapeWalkSteps}}) {
      if (coordinate_count > 0)
        walks_.push_back({first_coordinate, coordinate_count, static_cast<int>(repeat_count),
                          root_.block(first_coordinate, first_coordinate, coordinate_count, coordinate_count)});
    }
  }

  void run_sweep(Replica& replica, bool is_warmup, Rng& rng) {
    for (int i = 0; i < kIndependenceProposals && independence_proposal_; ++i) {
      proposed_ = replica.coordinates();
      const double reverse_log_density =
          independence_proposal_->log_density(subvector_ = proposed_.head(coefficient_count_));
      independence_proposal_->draw_position(rng, subvector_);
      proposed_.head(coefficient_count_) = subvector_;
      replica.update_coordinates(proposed_, reverse_log_density - independence_proposal_->log_density(subvector_),
                                 power, rng);
    }
    for (RandomWalk& walk : walks_) {
      for (int i = 0; i < walk.repeat_count; ++i) {
        subvector_.resize(walk.coordinate_count);
        fill_normal(rng, as_span(subvector_));
        proposed_ = replica.coordinates();
        proposed_.segment(walk.first_coordinate, walk.coordinate_count).noalias() +=
            std::exp(walk.log_step) * walk.root.lazyProduct(subvector_);
        const double acceptance_probability = replica.update_coordinates(proposed_, 0, power, rng);
        if (is_warmup)
          walk.log_step += (acceptance_probability - kTargetAcceptance) /
                           std::pow(++walk.adaptation_count + kAdaptationOffset, kAdaptationDecay);
      }
    }
    replica.update_mixture(power, rng);
    replica.update_responses(power, rng);
  }

  /// Adapts the proposals to `draws`, which has one column for each draw of every chain at this power.
  void adapt_proposals(const Matrix& draws) {
    const mcmc::GaussianComponent approximation = mcmc::fit_gaussian(draws, kShrinkageScale * root_);
    root_ = approximation.root;
    Matrix whitening = root_;
    invert_lower_in_place(whitening);
    const Matrix precision = whitening.transpose() * whitening;
    for (RandomWalk& walk : walks_) {
      const double previous_log_scale = walk.root.diagonal().array().log().mean();
      walk.root = compute_cholesky(
          precision.block(walk.first_coordinate, walk.first_coordinate, walk.coordinate_count, walk.coordinate_count));
      invert_lower_in_place(walk.root);
      walk.root.transposeInPlace();
      walk.log_step += previous_log_scale - walk.root.diagonal().array().log().mean();
      walk.adaptation_count = 0;
    }
    if (coefficient_count_ > 0)
      independence_proposal_.emplace().add_component(
          {1, approximation.mean.head(coefficient_count_), root_.topLeftCorner(coefficient_count_, coefficient_count_)},
          1, kProposalDf);
  }

  double power;

 private:
  static constexpr int kIndependenceProposals = 8;

  Index coefficient_count_;
  Matrix root_;
  std::vector<RandomWalk> walks_;
  std::optional<mcmc::Proposal> independence_proposal_;
  Vector proposed_, subvector_;
};

class TemperedChain {
 public:
  TemperedChain(const Design& design, const ParameterTransform& transform, const Rng& rng)
      : recorder(design), rng_(rng) {
    const Index level_count = design.layout.atom_count > 0 ? kTemperatureCount : 1;
    for (Index i = 0; i < level_count; ++i) {
      temperature_levels.emplace_back(design, transform.size(),
                                      std::pow(kMinPower, static_cast<double>(i) / (kTemperatureCount - 1)));
      replicas.push_back(std::make_unique<Replica>(design, transform, rng_));
    }
  }

  void run_sweep(bool is_warmup) {
    for (std::size_t i = 0; i < temperature_levels.size(); ++i) {
      check_interrupt();
      temperature_levels[i].run_sweep(*replicas[i], is_warmup, rng_);
    }
    // Swaps alternate between odd and even pairs of levels, so that a state keeps moving in one direction while its
    // swaps are accepted.
    for (std::size_t i = ++sweep_count_ % 2; i + 1 < temperature_levels.size(); i += 2) {
      const double log_acceptance_ratio = (temperature_levels[i].power - temperature_levels[i + 1].power) *
                                          (replicas[i + 1]->log_likelihood() - replicas[i]->log_likelihood());
      if (std::log(draw_uniform(rng_)) < log_acceptance_ratio) replicas[i].swap(replicas[i + 1]);
    }
  }

  std::vector<TemperatureLevel> temperature_levels;
  std::vector<std::unique_ptr<Replica>> replicas;
  DrawRecorder recorder;

 private:
  Rng rng_;
  std::size_t sweep_count_ = 0;
};

class TemperedChains final : public mcmc::Chains {
 public:
  TemperedChains(const Design& design, const ParameterTransform& transform, const mcmc::SamplerOptions& options)
      : options_(options), dimension_(transform.size()), chains_(options.chains) {
    parallel_for_streams(options.chains, options.seed, options.threads, [&] {
      return [&](Index chain_index, Rng& rng) { chains_[chain_index].emplace(design, transform, rng); };
    });
  }

  Index recorded_value_count() const override { return chains_[0]->recorder.recorded_value_count(); }
  Index reported_value_count() const override { return chains_[0]->recorder.reported_value_count(); }
  Index get_default_warmup() const override { return kDefaultWarmup; }

  void warm_up(Index iterations) override {
    const std::vector<Index> window_lengths = mcmc::compute_warmup_windows(iterations);
    for (const Index& window_length : window_lengths) {
      std::vector<Matrix> draws(chains_[0]->temperature_levels.size(),
                                Matrix(dimension_, window_length * options_.chains));
      parallel_for(options_.chains, options_.threads, [&](Index chain_index) {
        for (Index i = 0; i < window_length; ++i, ++options_.progress.finished) {
          chains_[chain_index]->run_sweep(true);
          for (std::size_t level = 0; level < draws.size(); ++level)
            draws[level].col(chain_index * window_length + i) = chains_[chain_index]->replicas[level]->coordinates();
        }
      });
      if (&window_length == &window_lengths.back()) return;
      for (auto& tempered_chain : chains_) {
        for (std::size_t level = 0; level < draws.size(); ++level)
          tempered_chain->temperature_levels[level].adapt_proposals(draws[level]);
      }
    }
  }

  void run_iterations(Index chain, MatrixRef values) override {
    TemperedChain& tempered_chain = *chains_[chain];
    Vector row(values.cols());
    for (Index i = 0; i < values.rows(); ++i, ++options_.progress.finished) {
      tempered_chain.run_sweep(false);
      tempered_chain.recorder.record_draw(tempered_chain.replicas[0]->parameters(), row);
      values.row(i) = row;
    }
  }

 private:
  const mcmc::SamplerOptions& options_;
  Index dimension_;
  std::vector<std::optional<TemperedChain>> chains_;
};

}  // namespace

mcmc::Draws sample_exact(const Design& design, const ParameterTransform& transform,
                         const mcmc::SamplerOptions& options) {
  mcmc::SamplerOptions bounded_options = options;
  bounded_options.max_draws = std::min(
      options.max_draws, kMaxExactWork * (design.layout.atom_count > 0 ? 1 : kLaplaceWorkFactor) / design.row_count());
  TemperedChains chains(design, transform, bounded_options);
  return mcmc::run_chains(bounded_options, chains);
}

}  // namespace longcop::median
