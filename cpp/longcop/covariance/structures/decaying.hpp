#pragma once

#include <cmath>

#include "longcop/covariance/serial/structure.hpp"

namespace longcop::serial {

/// Correlations are clamped at exp(-kNegligibleExponent), which is negligible but whose products are not slow
/// subnormals.
inline constexpr double kNegligibleExponent = 80;

/// Returns starting values of the range, the lag at which the correlation is 1 / e. The likelihood can have one mode
/// where the process correlates consecutive visits, one where it acts as a random intercept, and one where it
/// correlates only the closest visits. At smaller ranges the likelihood is flat, so a search cannot leave them.
inline std::vector<double> list_starting_ranges(const LagSummary& lags) {
  std::vector<double> ranges{lags.median_gap, std::max(lags.max_lag, 4 * lags.median_gap)};
  for (double gap : {lags.fifth_percentile_gap, lags.min_gap}) {
    if (gap < std::min(ranges.front(), ranges.back()) / 4) ranges.push_back(gap);
  }
  return ranges;
}

/// A stationary Markov process of variance 1, with one parameter. Its correlation at a lag is also its
/// decay over that gap.
class DecayingStructure : public Structure {
 public:
  void evaluate_process(const Vector& phi, const VectorView& earlier, const VectorView& later, VectorRef values,
                        MatrixRef jacobian) const final {
    for (Index block_start = 0; block_start < values.size(); block_start += kBlockSize) {
      const Correlation correlation =
          compute_correlation(phi[0], load_block(later, block_start) - load_block(earlier, block_start));
      store_block(correlation.value, values, block_start);
      store_block(correlation.derivative, jacobian.col(0), block_start);
    }
  }

  std::optional<StateSpace> state_space() const final { return StateSpace{.dynamic_state_count = 1}; }
  void compute_transitions(const Vector& phi, const Block& gaps, TransitionBlock& step) const final {
    const auto [decay, derivative, exponent] = compute_correlation(phi[0], gaps);
    // 1 - decay^2 suffers from cancellation where `decay` is close to 1.
    const bool has_slow_decay = any_lane(exponent > 0 && exponent < 1e-5);
    step.transition.decay = decay;
    step.transition.noise = has_slow_decay ? one_minus_exp(2 * exponent) : Block((1 - decay) * (1 + decay));
    step.derivative.decay = derivative;
    step.derivative.noise = -2 * decay * derivative;
  }

 protected:
  struct Correlation {
    Block value, derivative;
    Block exponent;  // -log|value|
  };
  /// Returns the correlation at `lags`, which may be infinite, and its derivative with respect to `phi`.
  virtual Correlation compute_correlation(double phi, const Block& lags) const = 0;
};

}  // namespace longcop::serial
