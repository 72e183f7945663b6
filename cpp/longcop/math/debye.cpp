#include "longcop/math/debye.hpp"

#include <array>
#include <cmath>

#include <boost/math/quadrature/gauss.hpp>
#include <boost/math/special_functions/bernoulli.hpp>
#include <boost/math/special_functions/factorials.hpp>
#include <boost/math/special_functions/zeta.hpp>

#include "longcop/runtime/exceptions.hpp"

namespace longcop {
namespace {

constexpr double kMaxSeriesArgument = 2;

double compute_linear_term(int order, double x) { return order * x / (2 * order + 2); }

/// Integrates t / (e^t - 1) = 1 - t / 2 + sum_k B_2k t^2k / (2k)! term by term, omitting the first two terms. The
/// radius of convergence is 2 pi.
double sum_bernoulli_series(int order, double x) {
  static const auto coefficients = [] {
    std::array<double, 18> values{};
    for (unsigned k = 1; k < values.size(); ++k) {
      values[k] = boost::math::unchecked_bernoulli_b2n<double>(k) / boost::math::factorial<double>(2 * k);
    }
    return values;
  }();
  double sum = 0;
  for (std::size_t k = coefficients.size() - 1; k > 0; --k) {
    sum = (sum + coefficients[k] / (2 * static_cast<double>(k) + order)) * x * x;
  }
  return order * sum;
}

/// Returns D_n(x) from the integral over (0, inf), which is n! zeta(n + 1), minus the integral over (x, inf), which is
/// expanded in powers of e^-x.
double sum_exponential_series(int order, double x) {
  const double decay = std::exp(-x);
  double tail_integral = 0, power = decay;
  for (int k = 1; power > 0; ++k, power *= decay) {
    double polynomial = 1;
    for (int j = 1; j <= order; ++j) polynomial = 1 + polynomial * j / (k * x);
    const double term = power * polynomial / k;
    tail_integral += term;
    if (term < 1e-17 * tail_integral) break;
  }
  const double complete_integral =
      boost::math::factorial<double>(static_cast<unsigned>(order)) * boost::math::zeta(order + 1.0);
  return order * (complete_integral * std::pow(x, -order) - tail_integral);
}

}  // namespace

double debye(int order, double x) {
  if (order < 1 || order > kMaxDebyeOrder) {
    throw ModelError(
        format_message("The Debye function's order must be from 1 to ", kMaxDebyeOrder, ", not ", order, "."));
  }
  if (std::isnan(x)) throw DataError("x contains NaN.");
  if (x < 0) return debye(order, -x) - 2 * compute_linear_term(order, x);
  if (x <= kMaxSeriesArgument) return 1 - compute_linear_term(order, x) + sum_bernoulli_series(order, x);
  if (x >= order) return sum_exponential_series(order, x);
  // For x < order, which is left of the integrand's maximum, the exponential series suffers cancellation.
  return order * boost::math::quadrature::gauss<double, 30>::integrate(
                     [&](double s) { return std::pow(s, order) * x / std::expm1(s * x); }, 0.0, 1.0);
}

double compute_debye_remainder(int order, double x) {
  x = std::abs(x);
  return x <= kMaxSeriesArgument ? sum_bernoulli_series(order, x) : debye(order, x) - 1 + compute_linear_term(order, x);
}

}  // namespace longcop
