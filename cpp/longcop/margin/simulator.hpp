#pragma once

#include "longcop/covariance/simulator.hpp"
#include "longcop/margin/score_type.hpp"
#include "longcop/math/types.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::margin {

/// The part of a margin that simulation needs: the distribution of its normal scores, and the inverse of the map from
/// responses to scores. It is immutable and may be shared between threads.
class Simulator {
 public:
  virtual ~Simulator() = default;

  virtual Index row_count() const = 0;
  /// Draws an independent standard normal value for each row.
  virtual Vector draw_white_noise(Rng& rng) const = 0;
  /// The square root of the scores' correlation matrix, or null if the scores are independent.
  virtual const covariance::CorrelationRoots* correlation_roots() const = 0;
  /// Returns F^-1(Phi(z)) for each row's normal score z.
  virtual Vector to_response(Vector normal_scores) const = 0;
};

}  // namespace longcop::margin
