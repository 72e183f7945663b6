#include <cmath>

#include "longcop/copula/family.hpp"
#include "longcop/math/debye.hpp"
#include "longcop/optimize/scalar_search.hpp"

namespace longcop::copula {
namespace {

/// C = -log(1 + (e^(-theta u) - 1)(e^(-theta v) - 1) / (e^-theta - 1)) / theta. Negating theta reflects u, so the
/// formulas use only k = `abs_theta` = |theta|.
class Frank final : public Family {
  Interval theta_range() const override { return {-kInfinity, kInfinity}; }
  std::optional<double> independent_theta() const override { return 0; }

  /// The density's denominator (1 - e^-k) - (1 - e^-ku)(1 - e^-kv) suffers cancellation for large k. It equals e^(-k
  /// min(u, v)) times the sum of positive terms that this returns, given max(u, v) and |u - v|.
  static Block compute_denominator(const Block& max_probability, const Block& difference, const Block& abs_theta) {
    return one_minus_exp(abs_theta * max_probability) +
           vexp(-abs_theta * difference) * one_minus_exp(abs_theta * (1 - max_probability));
  }

  Index point_term_count() const override { return 2; }
  void compute_point_terms(const Probability& u, const Probability& v, Block* terms) const override {
    terms[0] = u.value();
    terms[1] = v.value();
  }
  Terms compute_theta_terms(const Block& theta) const override {
    const Block abs_theta = theta.abs();
    return {theta, (abs_theta * one_minus_exp(abs_theta)).sqrt().inverse()};
  }
  Block log_density(const Block* point, const Terms& theta) const override {
    const Block u = where(theta[0] < 0, 1 - point[0], point[0]), abs_theta = theta[0].abs();
    const Block difference = (u - point[1]).abs();
    return -abs_theta * difference - 2 * (theta[1] * compute_denominator(u.max(point[1]), difference, abs_theta)).log();
  }

  Block cdf(const Probability& u_probability, const Probability& v_probability, const Block& theta) const override {
    const Block u = u_probability.value(), v = v_probability.value(), abs_theta = theta.abs();
    const Block product = one_minus_exp(abs_theta * u) * one_minus_exp(abs_theta * v);
    const Block divisor =
        where(theta < 0, one_minus_exp(abs_theta), compute_denominator(u.max(v), (u - v).abs(), abs_theta));
    return softplus(abs_theta * where(theta < 0, u + v - 1, u.min(v)) + vlog(product / divisor)) / abs_theta;
  }
  // The odds of h are h / (1 - h) = e^(k (v - u)) (1 - e^-kv) / (1 - e^(-k (1 - v))).
  Probability hfunc(const Probability& u_probability, const Probability& v_probability,
                    const Block& theta) const override {
    const Probability v = v_probability.with_tails();
    const Block abs_theta = theta.abs(),
                shift = abs_theta * (v.value() - u_probability.complement_where_negative(theta).value());
    const Block lower_weight = vexp(shift.min(0.0)) * one_minus_exp(abs_theta * v.value());
    const Block upper_weight = vexp(-shift.max(0.0)) * one_minus_exp(abs_theta * v.complement().value());
    return Probability::from_tails(lower_weight / (lower_weight + upper_weight),
                                   upper_weight / (lower_weight + upper_weight));
  }
  Probability hinv(const Probability& u_probability, const Probability& probability,
                   const Block& theta) const override {
    const Probability u = u_probability.complement_where_negative(theta).with_tails(), p = probability.with_tails();
    const Block abs_theta = theta.abs(), normalizer = one_minus_exp(abs_theta);
    const auto solve_for_v = [&](const Probability& condition, const Probability& mass) -> Block {
      const Block divisor =
          mass.complement().value() + mass.value() * vexp(-abs_theta * condition.complement().value());
      return (softplus(abs_theta * condition.value() + vlog(mass.value() * normalizer / divisor)) / abs_theta).min(1.0);
    };
    // The copula is radially symmetric, so the same formula gives 1 - v.
    return Probability::from_tails(solve_for_v(u, p), solve_for_v(u.complement(), p.complement()));
  }

  // In tau = 1 + 4 (D1 - 1) / theta and rho = 1 - 12 (D1 - D2) / theta, the constant and linear terms of the Debye
  // functions cancel the 1, so only their remainders are evaluated.
  double tau(double theta) const override { return theta == 0 ? 0 : 4 * compute_debye_remainder(1, theta) / theta; }
  double spearman(double theta) const override {
    return 12 * (compute_debye_remainder(2, theta) - compute_debye_remainder(1, theta)) / theta;
  }
  double approximate_theta_from_tau(double tau) const override {
    return tau * (9 - tau * tau) / ((1 - tau) * (1 + tau));
  }
  double theta_from_tau(double target_tau) const override {
    const double approximation = approximate_theta_from_tau(target_tau);
    if (std::abs(target_tau) < 1e-9) return approximation;
    return approximation *
           find_increasing_root([&](double ratio) { return tau(approximation * ratio) / target_tau - 1; }, 0.25, 4);
  }
};

}  // namespace

FamilyEntry frank() {
  return {.name = "frank", .make = [](double) -> std::unique_ptr<Family> { return std::make_unique<Frank>(); }};
}

}  // namespace longcop::copula
