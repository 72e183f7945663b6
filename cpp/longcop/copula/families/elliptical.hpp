#pragma once

#include <cmath>

#include "longcop/copula/family.hpp"

namespace longcop::copula {

/// The base class of the Gaussian and t copulas, in which theta is the correlation.
class Elliptical : public Family {
 public:
  Interval theta_range() const final { return {-1, 1}; }
  double tau(double theta) const final { return std::asin(theta) * 2 / kPi; }
  double theta_from_tau(double tau) const final { return std::sin(tau * kPi / 2); }

 protected:
  static Block compute_one_minus_square(const Block& theta) { return (1 - theta) * (1 + theta); }

  /// Computes the distribution function by Owen's decomposition of a quadrant into two wedges. `x` and `y` are the
  /// quantiles of `u` and `v`, up to a common positive factor. `wedge_probability(i, a)` is P(X > |q|, 0 < Y < a X) for
  /// uncorrelated X and Y and a >= 0, where q is the quantile of `u` if i is 0 and of `v` otherwise.
  template <class Wedge>
  static Block compute_cdf_by_wedges(const Probability& u, const Probability& v, const Block& x, const Block& y,
                                     const Block& theta, const Wedge& wedge_probability) {
    // The formula is continuous at a quantile of 0, but it divides by the quantile and depends on its sign.
    const Block nonzero_x = where(x == 0, 1e-100, x), nonzero_y = where(y == 0, 1e-100, y);
    const Block conditional_sd = compute_one_minus_square(theta).sqrt();
    const auto compute_owen_term = [&](int i, const Probability& p, const Block& quantile,
                                       const Block& other_quantile) -> Block {
      const Block slope = (other_quantile - theta * quantile) / (quantile * conditional_sd);
      return 0.5 * p.value() - apply_sign(slope, wedge_probability(i, slope.abs().min(1e100)));
    };
    const Block sum = compute_owen_term(0, u, nonzero_x, nonzero_y) + compute_owen_term(1, v, nonzero_y, nonzero_x);
    return where(nonzero_x.min(nonzero_y) < 0 && nonzero_x.max(nonzero_y) > 0, sum - 0.5, sum);
  }
};

}  // namespace longcop::copula
