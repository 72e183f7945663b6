#include <cmath>

#include "longcop/copula/family.hpp"
#include "longcop/copula/moments.hpp"

namespace longcop::copula {
namespace {

/// C = (u^-theta + v^-theta - 1)^(-1 / theta), computed from a = -log u and b = -log v.
class Clayton final : public Family {
  Interval theta_range() const override { return {0, kInfinity, true}; }
  std::optional<double> independent_theta() const override { return 0; }

  /// Returns log(u^-theta + v^-theta - 1) - theta max(a, b), given min(a, b) and |a - b|. The powers themselves would
  /// overflow.
  static Block compute_log_excess(const Block& min_minus_log, const Block& difference, const Block& theta) {
    return vlog1p(vexp(-theta * difference) * one_minus_exp(theta * min_minus_log));
  }

  Index point_term_count() const override { return 2; }
  void compute_point_terms(const Probability& u, const Probability& v, Block* terms) const override {
    const Block a = u.minus_log(), b = v.minus_log();
    terms[0] = a.min(b);
    terms[1] = (a - b).abs();
  }
  Terms compute_theta_terms(const Block& theta) const override { return {theta, vlog1p(theta), 2 + theta.inverse()}; }
  Block log_density(const Block* point, const Terms& theta) const override {
    return theta[1] + point[0] - theta[0] * point[1] - theta[2] * compute_log_excess(point[0], point[1], theta[0]);
  }

  Block cdf(const Probability& u, const Probability& v, const Block& theta) const override {
    const Block a = u.minus_log(), b = v.minus_log();
    return vexp(-a.max(b) - compute_log_excess(a.min(b), (a - b).abs(), theta) / theta);
  }
  // The conditional distribution function is h = (1 + u^theta (v^-theta - 1))^(-1 - 1 / theta).
  Probability hfunc(const Probability& u, const Probability& v, const Block& theta) const override {
    const Block b = v.minus_log();
    const Block log_ratio = theta * (b - u.minus_log()) + vlog(one_minus_exp(theta * b));
    return Probability::from_minus_log((1 + theta.inverse()) * softplus(log_ratio));
  }
  Probability hinv(const Probability& u, const Probability& p, const Block& theta) const override {
    const Block log_ratio = log_expm1(p.minus_log() * theta / (1 + theta));
    return Probability::from_minus_log(softplus(theta * u.minus_log() + log_ratio) / theta);
  }

  double tau(double theta) const override { return theta / (theta + 2); }
  double theta_from_tau(double tau) const override { return 2 * tau / (1 - tau); }
  double spearman(double theta) const override {
    static const SpearmanTable table(std::make_shared<Clayton>());
    return table(theta);
  }
  double tail_dependence(double theta, bool u_high, bool v_high) const override {
    return u_high || v_high ? 0 : std::exp2(-1 / theta);
  }
};

}  // namespace

FamilyEntry clayton() {
  return {.name = "clayton",
          .make = [](double) -> std::unique_ptr<Family> { return std::make_unique<Clayton>(); },
          .is_rotatable = true};
}

}  // namespace longcop::copula
