#include "longcop/math/student.hpp"

#include <cmath>

#include <boost/math/quadrature/gauss.hpp>
#include <boost/math/special_functions/beta.hpp>

#include "longcop/math/chebyshev.hpp"
#include "longcop/math/normal.hpp"

namespace longcop {
namespace {

/// The logarithm of a tail probability, and the negative of that logarithm's derivative.
struct LogTail {
  double value, derivative;
};

LogTail compute_normal_log_tail(double z) {
  const double scaled_tail = compute_scaled_normal_tail(z);
  return {std::log(scaled_tail) - z * z / 2, 1 / (std::sqrt(2 * kPi) * scaled_tail)};
}

/// The log tail probability of Student's t as a function of r = sqrt(df L), where L = log(1 + x^2 / df). r is close to
/// the normal score.
struct StudentLogTail {
  double df;
  double constant = compute_student_gamma_ratio(df) / (df * std::sqrt(kPi));

  LogTail operator()(double r) const {
    const double log_kernel = r * r / df, exponent = r * r / 2;
    // The tail is constant * exp(-exponent) * the integral of exp(-s) weight(s) over s > 0.
    const auto weight = [&](double s) { return 1 / std::sqrt(-std::expm1(-log_kernel - 2 * s / df)); };
    if (exponent < 50 && log_kernel < 40) {
      const double tail = compute_student_tail(df, log_kernel);
      return {std::log(tail), r * constant * std::exp(-exponent) * weight(0) / tail};
    }
    const double integral = boost::math::quadrature::gauss<double, 30>::integrate(
        [&](double s) { return std::exp(-s) * weight(s); }, 0.0, 40.0);
    return {std::log(constant * integral) - exponent, r * weight(0) / integral};
  }
};

/// Solves tail(x).value = `target` from the initial `x`. Newton's method converges from any initial value, because both
/// the normal and the Student log tails are concave.
template <class Tail>
double solve_log_tail(const Tail& tail, double target, double x) {
  // The iteration limit.
  constexpr int kMaxTailIterations = 50;
  // Convergence is quadratic, so the error after a step of this relative size is negligible.
  constexpr double kRelativeTolerance = 2e-8;
  for (int i = 0; i < kMaxTailIterations; ++i) {
    const LogTail log_tail = tail(x);
    const double step = (log_tail.value - target) / log_tail.derivative;
    x += step;
    if (std::abs(step) < kRelativeTolerance * x) break;
  }
  return x;
}

/// The largest squared normal score in the first tabulated interval, for df >= 1.
constexpr double kMaxCentralSquare = 16;

/// Returns df L / z^2 at z^2 = `squared_score`.
double compute_log_kernel_ratio(const StudentLogTail& tail, double squared_score) {
  const double z = std::sqrt(squared_score), r = solve_log_tail(tail, compute_normal_log_tail(z).value, z);
  return r * r / squared_score;
}

/// Returns the Chebyshev series of `compute_log_kernel_ratio` on [0, kMaxCentralSquare], or an empty vector if `df` <
/// 1. Estimating df needs a series at every trial value, so the coefficients are themselves tabulated, once, as series
/// in 1 / df.
Vector compute_central_series(double df) {
  static constexpr Index kTermCount = 40;
  if (df < 1) return {};
  static const Matrix table = [] {
    const Vector nodes = chebyshev::compute_nodes(kTermCount);
    Matrix values(kTermCount, kTermCount);
    for (Index j = 0; j < kTermCount; ++j) {
      const StudentLogTail tail{2 / (1 + nodes[j])};
      for (Index i = 0; i < kTermCount; ++i)
        values(i, j) = compute_log_kernel_ratio(tail, kMaxCentralSquare * (1 + nodes[i]) / 2);
      values.col(j) = chebyshev::interpolate(values.col(j));
    }
    for (auto row : values.rowwise()) row = chebyshev::interpolate(row.transpose());
    return values;
  }();
  return table * chebyshev::evaluate_polynomials(2 / df - 1, kTermCount);
}

}  // namespace

double compute_student_gamma_ratio(double df) { return 1 / boost::math::tgamma_delta_ratio(df / 2, 0.5); }

double compute_student_tail(double df, double log_kernel) {
  if (log_kernel > 0.7) return boost::math::ibeta(df / 2, 0.5, std::exp(-log_kernel)) / 2;
  return boost::math::ibetac(0.5, df / 2, -std::expm1(-log_kernel)) / 2;
}

StudentMap::StudentMap(double df)
    : df_(df),
      log_kernel_ratio_(
          [tail = StudentLogTail{df}](double squared_score) { return compute_log_kernel_ratio(tail, squared_score); },
          kMaxCentralSquare * std::min(1.0, df), compute_central_series(df)),
      score_ratio_(
          [tail = StudentLogTail{df}](double squared_radius) {
            const double r = std::sqrt(squared_radius), z = solve_log_tail(compute_normal_log_tail, tail(r).value, r);
            return z * z / squared_radius;
          },
          14 * std::min(1.0, df)) {}

Block StudentMap::compute_log_kernel(const Block& score) const {
  const Block squared_score = score.square();
  return squared_score * log_kernel_ratio_(squared_score) * (1 / df_);
}

Block StudentMap::score(const Block& log_kernel) const {
  const Block squared_radius = df_ * log_kernel;
  return (squared_radius * score_ratio_(squared_radius)).sqrt();
}

}  // namespace longcop
