#include "longcop/copula/link.hpp"

#include <cmath>

namespace longcop::copula {
namespace {

/// Within this distance of independence, rounding error dominates the curvature with respect to the log link.
constexpr double kIndependenceMargin = 1e-4;
/// The step of the central differences, as a multiple of `Link::get_step_unit`.
constexpr double kDifferenceStep = 3e-4;

}  // namespace

Link::Link(const Family& family)
    : lower_(family.theta_range().lower), max_theta_(family.approximate_theta_from_tau(kMaxFittedTau)) {
  kind_ = family.theta_range().lower_closed ? Kind::kLog : std::isfinite(lower_) ? Kind::kAtanh : Kind::kIdentity;
}

double Link::to_link(double theta) const {
  return kind_ == Kind::kAtanh ? std::atanh(theta) : kind_ == Kind::kLog ? std::log(theta - lower_) : theta;
}

Block Link::to_theta(const Block& eta) const {
  if (kind_ == Kind::kLog) return (lower_ + vexp(eta)).min(max_theta_);
  if (kind_ == Kind::kIdentity) return eta.min(max_theta_).max(-max_theta_);
  const Block expm1_two_eta = vexpm1(2 * eta.min(20.0));
  return (expm1_two_eta / (expm1_two_eta + 2)).min(max_theta_).max(-max_theta_);
}

Vector Link::to_thetas(const VectorView& etas) const {
  Vector values(etas.size());
  for (Index start_index = 0; start_index < etas.size(); start_index += kBlockSize)
    store_block(to_theta(load_block(etas, start_index)), values, start_index);
  return values;
}

bool Link::is_on_boundary(double theta) const {
  return is_at_limit(theta) || (kind_ == Kind::kLog && theta - lower_ < kIndependenceMargin);
}

Stencil::Stencil(const Copula& copula, const Link& link, const Block& eta)
    : inverse_step_((kDifferenceStep * link.get_step_unit(eta)).inverse()),
      backward_(copula.prepare_theta(link.to_theta(eta - kDifferenceStep * link.get_step_unit(eta)))),
      centre_(copula.prepare_theta(link.to_theta(eta))),
      forward_(copula.prepare_theta(link.to_theta(eta + kDifferenceStep * link.get_step_unit(eta)))) {}

}  // namespace longcop::copula
