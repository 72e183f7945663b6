#include "longcop/copula/moments.hpp"

#include "longcop/math/quadrature.hpp"

namespace longcop::copula {
namespace {

/// Returns E f(U) f(V) by quadrature over U and P = hfunc(U, V). These are independent, and the integrand is smooth in
/// them even when the density is concentrated near the diagonal.
template <class Transform>
double compute_product_moment(const Family& family, double theta, const Transform& transform) {
  const BivariateNormalRule& rule = get_bivariate_normal_rule();
  double sum = 0;
  for (Index start_index = 0; start_index < rule.weight.size(); start_index += kBlockSize) {
    const Probability u = Probability::from_score(load_block(rule.first, start_index)).with_tails();
    const Probability p = Probability::from_score(load_block(rule.second, start_index));
    sum += (load_block(rule.weight, start_index) * transform(u) * transform(family.hinv(u, p, Block::Constant(theta))))
               .sum();
  }
  return sum;
}

}  // namespace

SpearmanTable::SpearmanTable(std::shared_ptr<const Family> family)
    : independence_theta_(*family->independent_theta()),
      one_plus_rho_(
          [this, family](double excess) {
            const auto centre_uniform = [](const Probability& u) -> Block { return u.value() - 0.5; };
            return 1 + 12 * compute_product_moment(*family, independence_theta_ + excess, centre_uniform);
          },
          0.5) {}

double SpearmanTable::operator()(double theta) const {
  return std::clamp(one_plus_rho_(Block::Constant(theta - independence_theta_))[0] - 1, 0.0, 1.0);
}

double compute_score_correlation(const Family& family, double theta) {
  return compute_product_moment(family, theta, [](const Probability& u) { return u.score(); });
}

}  // namespace longcop::copula
