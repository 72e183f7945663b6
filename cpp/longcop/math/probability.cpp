#include "longcop/math/probability.hpp"

#include "longcop/math/normal.hpp"

namespace longcop {

Block Probability::score() const { return holds_scores_ ? lower_ : normal_quantile(lower_, upper_); }

Probability Probability::with_tails() const {
  if (!holds_scores_) return *this;
  const Block& z = lower_;
  const Block tail = compute_scaled_normal_tail(z.abs()) * vexp(-0.5 * z.square());
  return from_tails(where(z < 0, tail, 1 - tail), where(z < 0, 1 - tail, tail));
}

Block Probability::minus_log() const {
  // Near u = 1, (1 - lower_) - upper_ is the rounding error of u, which gives a first-order correction to the
  // logarithm.
  if (!holds_scores_) return -(vlog(lower_) + where(lower_ < 0.5, 0.0, ((1 - lower_) - upper_) / lower_));
  const Block& z = lower_;
  const Block half_square = 0.5 * z.square(), scaled_tail = compute_scaled_normal_tail(z.abs());
  const Block tail = scaled_tail * vexp(-half_square), one_minus_tail = 1 - tail;
  return where(z < 0, half_square, (tail - (1 - one_minus_tail)) / one_minus_tail) -
         where(z < 0, scaled_tail, one_minus_tail).log();
}

Block Probability::log_minus_log(const Block& minus_log) const {
  constexpr double kLinearThreshold = 1e-200;  // Below this, -log u equals 1 - u to double precision.
  if (!any_lane(minus_log < kLinearThreshold)) return minus_log.log();
  return where(minus_log < kLinearThreshold, -complement().minus_log(), minus_log.log());
}

}  // namespace longcop
