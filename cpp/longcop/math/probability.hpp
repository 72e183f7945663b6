#pragma once

#include "longcop/math/block.hpp"

namespace longcop {

/// Whether a column holds probabilities (`kUniform`) or their normal scores (`kScore`).
enum class Scale { kUniform, kScore };

/// A block of probabilities u that is accurate at both ends of [0, 1]. It stores either both tail probabilities, u and
/// 1 - u, or the normal score of u, and converts between them without rounding u to 1.
class Probability {
 public:
  /// @param u The probabilities.
  static Probability from_value(const Block& u) { return {u, 1 - u, false}; }
  /// @param lower_tail The probabilities u.
  /// @param upper_tail Their complements 1 - u.
  static Probability from_tails(const Block& lower_tail, const Block& upper_tail) {
    return {lower_tail, upper_tail, false};
  }
  /// @param z The normal scores of u.
  static Probability from_score(const Block& z) { return {z, -z, true}; }
  /// @param a The values of -log u.
  static Probability from_minus_log(const Block& a) { return {vexp(-a), one_minus_exp(a), false}; }
  /// @param x Probabilities or normal scores.
  /// @param scale Which of the two `x` holds.
  static Probability from(const Block& x, Scale scale) {
    return scale == Scale::kScore ? from_score(x) : from_value(x);
  }

  /// @return 1 - u.
  Probability complement() const { return {upper_, lower_, holds_scores_}; }
  /// @param sign Selects the lanes to complement.
  /// @return 1 - u in the lanes where `sign` is negative, and u in the others.
  Probability complement_where_negative(const Block& sign) const {
    return {where(sign < 0, upper_, lower_), where(sign < 0, lower_, upper_), holds_scores_};
  }

  /// @return u.
  Block value() const { return holds_scores_ ? with_tails().lower_ : lower_; }
  /// @return The normal score of u.
  Block score() const;
  /// @return -log u.
  Block minus_log() const;
  /// @param minus_log The result of `minus_log()`.
  /// @return log(-log u), which remains finite where -log u underflows.
  Block log_minus_log(const Block& minus_log) const;
  /// @return The same probabilities stored as tails, so that `value()` and `complement().value()` need no conversion.
  Probability with_tails() const;

  /// @return A value that is positive exactly in the lanes where u is neither 0 nor 1.
  Block compute_edge_distance() const {
    return holds_scores_ ? Block(kMaxDouble - lower_.abs()) : Block(lower_.min(upper_));
  }

 private:
  static constexpr double kMaxDouble = std::numeric_limits<double>::max();

  Probability(const Block& lower_tail, const Block& upper_tail, bool holds_scores)
      : lower_(lower_tail), upper_(upper_tail), holds_scores_(holds_scores) {}

  Block lower_, upper_;
  bool holds_scores_;
};

}  // namespace longcop
