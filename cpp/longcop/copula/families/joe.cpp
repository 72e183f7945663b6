#include <cmath>

#include <boost/math/special_functions/zeta.hpp>

#include "longcop/copula/family.hpp"
#include "longcop/copula/moments.hpp"
#include "longcop/optimize/scalar_search.hpp"

namespace longcop::copula {
namespace {

/// With d = 2 / theta, tau is (2 - d) times the sum over k of k / ((k + 1)(k + 2)(k + d)). Returns that sum, from its
/// power series in 1 - d. The usual formula in digamma functions suffers cancellation at theta = 1, and is 0 / 0 at
/// theta = 2.
double compute_tau_factor(double d) {
  static const auto series = [] {
    // Let s(n) be the sum over m > 1 of 1 / (m^n (m + 1)). Then s(n) + s(n - 1) = zeta(n) - 1.
    std::array<double, 50> terms;
    double sum = 0.5, zeta_argument = 1;
    for (double& term : terms) {
      const double next_sum = boost::math::zeta(++zeta_argument) - 1 - sum;
      term = sum - next_sum;
      sum = next_sum;
    }
    return terms;
  }();
  double series_sum = 0;
  for (auto term = series.rbegin(); term != series.rend(); ++term) series_sum = series_sum * (1 - d) + *term;
  return series_sum;
}

/// C = 1 - S^(1 / theta), where S = A + B - AB, A = (1 - u)^theta and B = (1 - v)^theta. The powers would underflow, so
/// C is computed from a = -log(1 - u) and b = -log(1 - v).
class Joe final : public Family {
  Interval theta_range() const override { return {1, kInfinity, true}; }
  std::optional<double> independent_theta() const override { return 1; }

  static Block compute_minus_log_complement(const Probability& u) { return u.complement().minus_log(); }
  /// Returns S / max(A, B) - 1, given `max_power` = max(A, B) and `difference` = |a - b|.
  static Block compute_excess(const Block& max_power, const Block& difference, const Block& theta) {
    return vexp(-theta * difference) * (1 - max_power);
  }

  Index point_term_count() const override { return 2; }
  void compute_point_terms(const Probability& u, const Probability& v, Block* terms) const override {
    const Block a = compute_minus_log_complement(u), b = compute_minus_log_complement(v);
    terms[0] = a.min(b);
    terms[1] = (a - b).abs();
  }
  Terms compute_theta_terms(const Block& theta) const override { return {theta, theta - 1, theta.inverse() - 2}; }
  Block log_density(const Block* point, const Terms& theta) const override {
    const Block max_power = vexp(-theta[0] * point[0]), ratio = 1 + compute_excess(max_power, point[1], theta[0]);
    return point[0] - theta[1] * point[1] + theta[2] * ratio.log() + (theta[1] + max_power * ratio).log();
  }

  Block cdf(const Probability& u, const Probability& v, const Block& theta) const override {
    const Block a = compute_minus_log_complement(u), b = compute_minus_log_complement(v),
                min_exponent = theta * a.min(b);
    const Block one_minus_s = one_minus_exp(theta * a) * one_minus_exp(theta * b);
    const Block minus_log_s = min_exponent - vlog1p(compute_excess(vexp(-min_exponent), (a - b).abs(), theta));
    return one_minus_exp(where(one_minus_s < 0.5, -vlog1p(-one_minus_s), minus_log_s) / theta);
  }

  // With x the logit of B, -log h = k softplus(x + theta a) + (1 - k) softplus(x), where k = 1 - 1 / theta.
  Probability hfunc(const Probability& u, const Probability& v, const Block& theta) const override {
    const Block x = -log_expm1(theta * compute_minus_log_complement(v));
    return Probability::from_minus_log(
        ((theta - 1) * softplus(x + theta * compute_minus_log_complement(u)) + softplus(x)) / theta);
  }
  // -log h is convex and increasing in y = x + theta a, so Newton's method converges monotonically from an upper bound.
  Probability hinv(const Probability& u, const Probability& p, const Block& theta) const override {
    // The iteration limit.
    constexpr int kMaxIterations = 100;
    // The tolerances on the Newton step. The relative one allows for rounding error in y.
    constexpr double kAbsoluteTolerance = 1e-8, kRelativeTolerance = 1e-15;
    const Block shift = theta * compute_minus_log_complement(u), rate = theta - 1,
                target = theta * p.minus_log().max(1e-300);
    Block y = log_expm1(target / rate).min(shift + log_expm1(target / theta));
    for (int i = 0; i < kMaxIterations; ++i) {
      const Block first_term = softplus(y), second_term = softplus(y - shift);
      const Block step =
          (rate * first_term + second_term - target) / (rate * vexp(y - first_term) + vexp(y - shift - second_term));
      y -= step;
      if (!any_lane(step > kAbsoluteTolerance + kRelativeTolerance * y.abs())) break;
    }
    return Probability::from_minus_log(softplus(shift - y) / theta).complement();
  }

  double tau(double theta) const override {
    return std::min(2 * (theta - 1) / theta * compute_tau_factor(2 / theta), 1.0);
  }
  double approximate_theta_from_tau(double tau) const override { return (1 + tau) / (1 - tau); }
  double theta_from_tau(double target_tau) const override {
    const double approximation = 2 * target_tau / (1 - target_tau);
    if (target_tau < 1e-9) return 1 + target_tau / (2 * compute_tau_factor(2));
    if (target_tau > 1 - 1e-9) return approximation;
    return 1 +
           approximation * find_increasing_root(
                               [&](double ratio) { return tau(1 + approximation * ratio) / target_tau - 1; }, 0.5, 2);
  }
  double spearman(double theta) const override {
    static const SpearmanTable table(std::make_shared<Joe>());
    return table(theta);
  }
  double tail_dependence(double theta, bool u_high, bool v_high) const override {
    return u_high && v_high ? -2 * std::expm1(-std::numbers::ln2 * (theta - 1) / theta) : 0;
  }
};

}  // namespace

FamilyEntry joe() {
  return {.name = "joe",
          .make = [](double) -> std::unique_ptr<Family> { return std::make_unique<Joe>(); },
          .is_rotatable = true};
}

}  // namespace longcop::copula
