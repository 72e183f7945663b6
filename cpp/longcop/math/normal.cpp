#include "longcop/math/normal.hpp"

#include <cmath>

#include <boost/math/special_functions/erf.hpp>

#include "longcop/math/tabulated.hpp"

namespace longcop {
namespace {

using std::numbers::sqrt2;
constexpr double kDensityAtZero = std::numbers::inv_sqrtpi / sqrt2;

/// Returns z / (1 - 2p), where p = P(Z > z), as a function of w = -log(4p(1 - p)). Both the ratio and w are even in z,
/// so the function is smooth at z = 0.
double compute_quantile_ratio(double w) {
  const double central_mass = std::sqrt(-std::expm1(-w));
  if (w < 1) return sqrt2 * boost::math::erf_inv(central_mass) / central_mass;
  // Newton's method is applied to log p, because p underflows at the largest interpolation nodes.
  const double log_tail = -w - std::log(2 * (1 + central_mass));
  double z = std::sqrt(-2 * log_tail);
  for (int i = 0; i < 7; ++i) {
    const double scaled_tail = compute_scaled_normal_tail(z);
    z += (std::log(scaled_tail) - z * z / 2 - log_tail) * scaled_tail / kDensityAtZero;
  }
  return z / central_mass;
}

}  // namespace

double compute_scaled_normal_tail(double z) {
  if (z < 4) return boost::math::erfc(z / sqrt2) * std::exp(z * z / 2) / 2;
  double fraction = z;  // Laplace's continued fraction for Mills' ratio.
  for (int k = 48; k > 0; --k) fraction = z + k / fraction;
  return kDensityAtZero / fraction;
}

Block compute_scaled_normal_tail(const Block& z) {
  static const TabulatedFunction bounded_tail([](double x) { return (1 + x) * compute_scaled_normal_tail(x); }, 5);
  return bounded_tail(z) / (1 + z);
}

Block normal_quantile(const Block& lower_tail, const Block& upper_tail) {
  static const TabulatedFunction ratio(compute_quantile_ratio, 10);
  const Block product = 4 * lower_tail * upper_tail;
  if (!any_lane(!(product > 1e-300))) return (lower_tail - upper_tail) * ratio(-product.log());
  const Block w = -vlog(product);
  return (lower_tail - upper_tail) * where(w > 800, kInfinity, ratio(w.min(800.0)));
}

}  // namespace longcop
