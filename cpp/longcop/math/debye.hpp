#pragma once

namespace longcop {

inline constexpr int kMaxDebyeOrder = 20;

/// Evaluates the Debye function D_n(x) = n / x^n times the integral of t^n / (e^t - 1) from 0 to x, for any real x.
/// @param order n, from 1 to `kMaxDebyeOrder`.
/// @param x The upper limit of the integral.
/// @return D_n(x).
/// @throws ModelError If `order` is out of range.
/// @throws DataError If `x` is NaN.
double debye(int order, double x);

/// Evaluates the even part of D_n minus its constant term, without cancellation near x = 0.
/// @param order n, from 1 to `kMaxDebyeOrder`.
/// @param x The upper limit of the integral.
/// @return D_n(x) - 1 + n x / (2n + 2).
double compute_debye_remainder(int order, double x);

}  // namespace longcop
