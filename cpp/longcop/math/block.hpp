#pragma once

#include "longcop/math/types.hpp"

namespace longcop {

/// The number of rows in a `Block`. Row-wise formulas are implemented once, on blocks.
inline constexpr Index kBlockSize = 64;
using Block = Eigen::Array<double, kBlockSize, 1>;

/// The number of doubles in the widest vector register.
inline constexpr Index kLanes = 8;
using Lane = Eigen::Array<double, kLanes, 1>;

/// Loads a block of rows. A partial last block is padded with the final value, so that every lane is valid. A vector of
/// length 1 therefore acts as a constant column.
/// @param values The column to read.
/// @param start_index The index of the first row.
/// @return The `kBlockSize` values from `start_index`.
inline Block load_block(const VectorView& values, Index start_index) {
  if (start_index + kBlockSize <= values.size()) return values.segment<kBlockSize>(start_index);
  Block block = Block::Constant(values[values.size() - 1]);
  for (Index i = start_index; i < values.size(); ++i) block[i - start_index] = values[i];
  return block;
}

/// Stores a block of rows, omitting the lanes beyond the end of `values`.
/// @param block The values to store.
/// @param values The column to write.
/// @param start_index The index of the first row.
inline void store_block(const Block& block, VectorRef values, Index start_index) {
  if (start_index + kBlockSize <= values.size()) {
    values.segment<kBlockSize>(start_index) = block;
  } else {
    for (Index i = start_index; i < values.size(); ++i) values[i] = block[i - start_index];
  }
}

/// Selects lane by lane. Unlike Eigen's `select`, it evaluates both alternatives, so it always vectorises.
/// @param condition A Boolean expression with `kBlockSize` lanes.
/// @param if_true The values for the lanes where `condition` holds.
/// @param if_false The values for the other lanes.
/// @return The selected values.
template <class Condition>
Block where(const Condition& condition, const Block& if_true, const Block& if_false) {
  Block selected;
  for (Index i = 0; i < kBlockSize; ++i) {
    const double true_value = if_true[i], false_value = if_false[i];
    selected[i] = condition.coeff(i) ? true_value : false_value;
  }
  return selected;
}

/// The same selection, with a scalar `if_true`.
template <class Condition>
Block where(const Condition& condition, double if_true, const Block& if_false) {
  return where(condition, Block::Constant(if_true), if_false);
}

/// Tests a condition in all lanes. Unlike a test of the maximum or minimum, it is unaffected by NaN in other lanes.
/// @param condition A Boolean expression with `kBlockSize` lanes.
/// @return Whether `condition` holds in at least one lane.
template <class Condition>
bool any_lane(const Condition& condition) {
  Index true_count = 0;
  for (Index i = 0; i < kBlockSize; ++i) true_count += condition.coeff(i);
  return true_count > 0;
}

/// Returns `magnitude`, negated in the lanes where `sign` is negative.
inline Block apply_sign(const Block& sign, const Block& magnitude) { return where(sign < 0, -magnitude, magnitude); }

// Vectorised exp, log, log1p and expm1 of `x`. The prefix `v` prevents argument-dependent lookup from selecting Eigen's
// functions: its exp never underflows to 0, its log clamps subnormal arguments, and its log1p and expm1 are not
// vectorised.
Block vexp(const Block& x);
Block vlog(const Block& x);
Block vlog1p(const Block& x);
Block vexpm1(const Block& x);

/// Returns 1 - exp(-x), without cancellation near 0.
inline Block one_minus_exp(const Block& x) { return -vexpm1(-x); }

/// Returns log(1 + exp(x)), without overflow.
inline Block softplus(const Block& x) { return x.max(0.0) + vlog1p(vexp(-x.abs())); }

/// Returns log(exp(x) - 1), without overflow.
inline Block log_expm1(const Block& x) { return x + vlog(one_minus_exp(x)); }

}  // namespace longcop
