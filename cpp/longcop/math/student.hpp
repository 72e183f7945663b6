#pragma once

#include "longcop/math/block.hpp"
#include "longcop/math/tabulated.hpp"

namespace longcop {

/// The map between a normal score z and the Student t quantile x with the same probability.
///
/// x overflows long before z reaches 40, so it is represented by the log kernel L = log(1 + x^2 / df) and the sign of
/// z. The ratio df L / z^2 is smooth and tends to 1. It is tabulated once per df, in each direction.
class StudentMap {
 public:
  explicit StudentMap(double df);

  /// Returns L at the normal score `score`.
  Block compute_log_kernel(const Block& score) const;
  /// Returns |z| at L = `log_kernel`.
  Block score(const Block& log_kernel) const;

 private:
  double df_;
  TabulatedFunction log_kernel_ratio_, score_ratio_;
};

/// Returns P(T > x) for x >= 0, where `log_kernel` is log(1 + x^2 / df).
double compute_student_tail(double df, double log_kernel);

/// Returns Gamma((df + 1) / 2) / Gamma(df / 2), without the cancellation between two large log-gamma values.
double compute_student_gamma_ratio(double df);

}  // namespace longcop
