#pragma once

#include <vector>

#include "longcop/math/block.hpp"

namespace longcop {

struct QuadratureNode {
  double x, weight;
};

/// Returns the 12-point Gauss-Legendre rule on [0, 1].
const std::vector<QuadratureNode>& get_gauss_legendre_rule();

/// A quadrature rule for E f(Z1, Z2), where Z1 and Z2 are independent standard normals, padded to whole blocks. It is
/// the trapezoid rule, which converges geometrically for smooth f and, unlike the Gauss-Hermite rule, has no nodes of
/// negligible weight far from the origin.
struct BivariateNormalRule {
  Vector first, second, weight;
};
const BivariateNormalRule& get_bivariate_normal_rule();

}  // namespace longcop
