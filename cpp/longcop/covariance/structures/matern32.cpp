#include "longcop/covariance/structures/ranged.hpp"

namespace longcop::serial {
namespace {

/// The correlation (1 + s) exp(-s), with s = sqrt(3) lag / range. The velocity state is the mean of the position and
/// its derivative with respect to s, scaled to variance 1. It is an Ornstein-Uhlenbeck process, toward which the
/// position decays.
class Matern32 final : public RangeStructure<Structure> {
 public:
  using RangeStructure::RangeStructure;

 private:
  Block scale_lags(const Vector& phi, const Block& lags) const {
    return (lags * (std::numbers::sqrt3 * to_inverse_range(phi[0]))).min(kNegligibleExponent);
  }

  void evaluate_process(const Vector& phi, const VectorView& earlier, const VectorView& later, VectorRef values,
                        MatrixRef jacobian) const override {
    for (Index block_start = 0; block_start < values.size(); block_start += kBlockSize) {
      const Block s = scale_lags(phi, load_block(later, block_start) - load_block(earlier, block_start)),
                  decay = (-s).exp();
      store_block((1 + s) * decay, values, block_start);
      store_block(s.square() * decay, jacobian.col(0), block_start);
    }
  }

  std::optional<StateSpace> state_space() const override {
    return StateSpace{.dynamic_state_count = 2, .position_decays = true};
  }
  void compute_transitions(const Vector& phi, const Block& gaps, TransitionBlock& step) const override {
    constexpr double kSqrt2 = std::numbers::sqrt2;
    const Block s = scale_lags(phi, gaps), decay = (-s).exp();
    // The noise variances are upper-tail probabilities of a Poisson count with mean 2s. For small s the tail is summed
    // as a series, because subtracting the first three probabilities from 1 would cancel.
    const Block poisson0 = decay.square(), poisson1 = 2 * s * poisson0, poisson2 = s * poisson1;
    Block series = Block::Zero();
    for (double event_count = 13; event_count >= 3; --event_count) series = (1 + series) * s * (2 / event_count);
    auto& [transition, derivative] = step;
    transition.position_decay = transition.decay = decay;
    transition.drift = kSqrt2 * s * decay;
    transition.position_noise = where(s < 0.15, poisson2 * series, 1 - poisson0 - poisson1 - poisson2);
    transition.cross_noise = (transition.position_noise + poisson2) / kSqrt2;
    transition.noise = transition.position_noise + poisson2 + poisson1;
    derivative.position_decay = derivative.decay = s * decay;
    derivative.drift = (s - 1) * transition.drift;
    derivative.position_noise = -2 * s * poisson2;
    derivative.cross_noise = -kSqrt2 * poisson2;
    derivative.noise = -poisson1;
  }
};

}  // namespace

StructureEntry matern32() { return {.name = "matern32", .make = make_structure<Matern32>}; }

}  // namespace longcop::serial
