#include "longcop/copula/families/elliptical.hpp"
#include "longcop/math/quadrature.hpp"

namespace longcop::copula {
namespace {

/// Returns Owen's T(h, a) for h, a >= 0. The identity T(h, a) + T(ah, 1/a) = (P + Q) / 2 - PQ, where P and Q are the
/// normal tail probabilities at h and ah, reduces the range of integration to within [0, 1].
Block owens_t(const Block& h, const Block& a) {
  const Block scaled_h = h.max(a * h);
  const Block upper_limit = a.min(a.inverse()).min(8.6 / scaled_h);  // Beyond this, the integrand is below 1e-16.
  const Block exponent = -0.5 * scaled_h.square();
  const int panel_count = any_lane(scaled_h * upper_limit > 3.5) ? 2 : 1;
  Block sum = Block::Zero();
  for (int panel = 0; panel < panel_count; ++panel) {
    for (const auto [x, weight] : get_gauss_legendre_rule()) {
      const Block squared_radius = 1 + (upper_limit * ((panel + x) / panel_count)).square();
      sum += weight * (exponent * squared_radius).exp() / squared_radius;
    }
  }
  const Block integral = sum * upper_limit * (1 / (2 * kPi * panel_count));
  const Block p = Probability::from_score(-h).value(), q = Probability::from_score(-a * h).value();
  return where(a > 1, 0.5 * (p + q) - p * q - integral, integral);
}

/// Returns C(u, v) - u v as the integral of the bivariate normal density at (x, y) over the correlation r from 0. With
/// r = 2t / (1 + t^2) and t up to `upper_limit`, one quadrature panel is sufficient for |r| <= 0.75, at a third of the
/// cost of two wedges.
Block integrate_over_correlation(const Block& x, const Block& y, const Block& upper_limit) {
  const Block mean_square = 0.5 * (x.square() + y.square()), product = 2 * x * y;
  Block sum = Block::Zero();
  for (const auto [node, weight] : get_gauss_legendre_rule()) {
    const Block t = upper_limit * node, one_plus_t2 = 1 + t.square(), one_minus_t2_squared = (1 - t.square()).square();
    const Block inverse_denominator = (one_plus_t2 * one_minus_t2_squared).inverse();
    sum += weight *
           ((product * t - mean_square * one_plus_t2) * one_plus_t2.square() * inverse_denominator).max(-700.0).exp() *
           one_minus_t2_squared * inverse_denominator;
  }
  return sum * upper_limit / kPi;
}

class Gaussian final : public Elliptical {
  std::optional<double> independent_theta() const override { return 0; }

  // In terms of x + y and x - y the quadratic form is diagonal, so there is no cancellation as |theta| tends to 1.
  Index point_term_count() const override { return 2; }
  void compute_point_terms(const Probability& u, const Probability& v, Block* terms) const override {
    const Block x = u.score(), y = v.score();
    terms[0] = (x + y).square();
    terms[1] = (x - y).square();
  }
  Terms compute_theta_terms(const Block& theta) const override {
    return {theta / (4 * (1 + theta)), theta / (4 * (1 - theta)), -0.5 * vlog(compute_one_minus_square(theta))};
  }
  Block log_density(const Block* point, const Terms& theta) const override {
    return theta[0] * point[0] - theta[1] * point[1] + theta[2];
  }

  Block cdf(const Probability& u, const Probability& v, const Block& theta) const override {
    const Block x = u.score(), y = v.score();
    if (theta.abs().maxCoeff() <= 0.75)
      return u.value() * v.value() +
             integrate_over_correlation(x, y, theta / (1 + compute_one_minus_square(theta).sqrt()));
    return compute_cdf_by_wedges(u, v, x, y, theta,
                                 [&](int i, const Block& slope) { return owens_t((i == 0 ? x : y).abs(), slope); });
  }
  Probability hfunc(const Probability& u, const Probability& v, const Block& theta) const override {
    return Probability::from_score((v.score() - theta * u.score()) / compute_one_minus_square(theta).sqrt());
  }
  Probability hinv(const Probability& u, const Probability& p, const Block& theta) const override {
    return Probability::from_score(theta * u.score() + compute_one_minus_square(theta).sqrt() * p.score());
  }

  double spearman(double theta) const override { return std::asin(theta / 2) * 6 / kPi; }
};

}  // namespace

FamilyEntry gaussian() {
  return {.name = "gaussian", .make = [](double) -> std::unique_ptr<Family> { return std::make_unique<Gaussian>(); }};
}

}  // namespace longcop::copula
