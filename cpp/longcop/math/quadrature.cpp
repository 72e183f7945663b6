#include "longcop/math/quadrature.hpp"

#include <cmath>

#include <boost/math/quadrature/gauss.hpp>

namespace longcop {

const std::vector<QuadratureNode>& get_gauss_legendre_rule() {
  static const auto nodes = [] {
    using Rule = boost::math::quadrature::gauss<double, 12>;
    std::vector<QuadratureNode> all_nodes;
    for (std::size_t i = 0; i < Rule::abscissa().size(); ++i) {
      for (double sign : {-1, 1}) {
        all_nodes.push_back({(1 + sign * Rule::abscissa()[i]) / 2, Rule::weights()[i] / 2});
      }
    }
    return all_nodes;
  }();
  return nodes;
}

const BivariateNormalRule& get_bivariate_normal_rule() {
  static const auto rule = [] {
    constexpr double kStep = 0.39;
    constexpr int kRadius = 18;
    constexpr Index kSize = 16 * kBlockSize;  // The disc contains 1,009 nodes; the others have weight 0.
    BivariateNormalRule disc{Vector::Zero(kSize), Vector::Zero(kSize), Vector::Zero(kSize)};
    Index node_count = 0;
    for (int i = -kRadius; i <= kRadius; ++i) {
      for (int j = -kRadius; j <= kRadius; ++j) {
        if (i * i + j * j > kRadius * kRadius) continue;
        disc.first[node_count] = i * kStep;
        disc.second[node_count] = j * kStep;
        disc.weight[node_count++] = std::exp(-(i * i + j * j) * kStep * kStep / 2);
      }
    }
    disc.weight /= disc.weight.sum();
    return disc;
  }();
  return rule;
}

}  // namespace longcop
