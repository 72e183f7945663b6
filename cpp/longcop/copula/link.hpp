#pragma once

#include "longcop/copula/copula.hpp"

namespace longcop::copula {

/// The maximum |tau| of a fitted copula.
inline constexpr double kMaxFittedTau = 0.9999;

/// The link function eta(theta) from a family's range onto the real line. It is atanh for a correlation, the logarithm
/// of the distance from independence if independence is an endpoint, and otherwise the identity.
class Link {
 public:
  explicit Link(const Family& family);

  double to_link(double theta) const;
  /// Returns the inverse link of `eta`, clamped to the parameter range that corresponds to `kMaxFittedTau`.
  Block to_theta(const Block& eta) const;
  Vector to_thetas(const VectorView& etas) const;
  /// Returns the approximate change in `eta` that changes atanh(tau) by 1.
  Block get_step_unit(const Block& eta) const {
    return kind_ == Kind::kIdentity ? Block(6 + eta.abs()) : Block::Ones();
  }
  bool is_at_limit(double theta) const { return std::abs(theta) >= (1 - 1e-9) * max_theta_; }
  /// Returns whether `theta` is at the fitted limit, or within 1e-4 of an endpoint that is independence.
  bool is_on_boundary(double theta) const;

 private:
  enum class Kind { kAtanh, kLog, kIdentity } kind_;
  double lower_, max_theta_;
};

/// Central differences with respect to the link, so that families need not implement derivatives.
class Stencil {
 public:
  Stencil(const Copula& copula, const Link& link, const Block& eta);

  const Copula::Theta& centre() const { return centre_; }

  /// Returns the derivative with respect to eta of `function`, which takes a `Copula::Theta`.
  template <class Function>
  Block compute_derivative(const Function& function) const {
    return (function(forward_) - function(backward_)) * inverse_step_ / 2;
  }
  struct SecondOrderExpansion {
    Block value, derivative, curvature;
  };
  template <class Function>
  SecondOrderExpansion expand_to_second_order(const Function& function) const {
    const Block backward_value = function(backward_), value = function(centre_), forward_value = function(forward_);
    return {value, (forward_value - backward_value) * inverse_step_ / 2,
            (forward_value + backward_value - 2 * value) * inverse_step_.square()};
  }

 private:
  Block inverse_step_;
  Copula::Theta backward_, centre_, forward_;
};

}  // namespace longcop::copula
