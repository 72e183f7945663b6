#include <cmath>

#include "longcop/copula/family.hpp"
#include "longcop/copula/moments.hpp"

namespace longcop::copula {
namespace {

/// -log u and its logarithm.
struct MinusLog {
  explicit MinusLog(const Probability& u) : value(u.minus_log()), log(u.log_minus_log(value)) {}
  Block value, log;
};

/// C = exp(-A), where A = (a^theta + b^theta)^(1 / theta), a = -log u and b = -log v. The powers would overflow or
/// underflow, so A is computed as a exp(t), where t = log(1 + (b / a)^theta) / theta.
class Gumbel final : public Family {
  Interval theta_range() const override { return {1, kInfinity, true}; }
  std::optional<double> independent_theta() const override { return 1; }

  Index point_term_count() const override { return 3; }
  void compute_point_terms(const Probability& u, const Probability& v, Block* terms) const override {
    const MinusLog a(u), b(v);
    terms[0] = a.value.max(b.value);
    terms[1] = (a.log - b.log).abs();
    terms[2] = a.value.min(b.value) - a.log.max(b.log);
  }
  Terms compute_theta_terms(const Block& theta) const override { return {theta, theta - 1, theta.inverse()}; }
  Block log_density(const Block* point, const Terms& theta) const override {
    const Block &max_minus_log = point[0], &log_difference = point[1];
    const Block t = vlog1p(vexp(-theta[0] * log_difference)) * theta[2];
    const Block excess = max_minus_log * vexpm1(t);
    return point[2] - excess - theta[1] * (log_difference + 2 * t) - t + (max_minus_log + excess + theta[1]).log();
  }

  static Block compute_log_ratio(const MinusLog& a, const MinusLog& b, const Block& theta) {
    return softplus(theta * (b.log - a.log)) / theta;
  }
  /// Returns A - a, given t = log(A / a).
  static Block compute_excess(const MinusLog& a, const Block& t) { return vexp(a.log + t) * one_minus_exp(t); }

  Block cdf(const Probability& u, const Probability& v, const Block& theta) const override {
    const MinusLog a(u), b(v);
    const Block t = vlog1p(vexp(-theta * (a.log - b.log).abs())) / theta;
    return vexp(-a.value.max(b.value) * vexp(t));
  }
  Probability hfunc(const Probability& u, const Probability& v, const Block& theta) const override {
    const MinusLog a(u), b(v);
    const Block t = compute_log_ratio(a, b, theta);
    return Probability::from_minus_log(compute_excess(a, t) + (theta - 1) * t);
  }
  // -log h is convex and increasing in t, so Newton's method converges monotonically from an upper bound.
  Probability hinv(const Probability& u, const Probability& p, const Block& theta) const override {
    // The iteration limit.
    constexpr int kMaxIterations = 100;
    // Convergence is quadratic, so the error after a step of this relative size is negligible.
    constexpr double kStepTolerance = 1e-8;
    const MinusLog a(u), target(p);
    const Block rate = theta - 1;
    Block t = softplus(target.log - a.log).min(target.value / (a.value + rate));
    for (int i = 0; i < kMaxIterations; ++i) {
      const Block current_excess = compute_excess(a, t);
      const Block step = (current_excess + rate * t - target.value) / (current_excess + a.value + rate);
      t -= step;
      if (!any_lane(step > kStepTolerance * t.min(1.0))) break;
    }
    return Probability::from_minus_log(vexp(a.log + t + vlog(one_minus_exp(theta * t)) / theta));
  }

  double tau(double theta) const override { return (theta - 1) / theta; }
  double theta_from_tau(double tau) const override { return 1 / (1 - tau); }
  double spearman(double theta) const override {
    static const SpearmanTable table(std::make_shared<Gumbel>());
    return table(theta);
  }
  double tail_dependence(double theta, bool u_high, bool v_high) const override {
    return u_high && v_high ? -2 * std::expm1(-std::numbers::ln2 * tau(theta)) : 0;
  }
};

}  // namespace

FamilyEntry gumbel() {
  return {.name = "gumbel",
          .make = [](double) -> std::unique_ptr<Family> { return std::make_unique<Gumbel>(); },
          .is_rotatable = true};
}

}  // namespace longcop::copula
