#include "longcop/joint/conditional.hpp"

#include <cmath>

#include "longcop/copula/sample.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::joint {

Matrix compute_conditional_scores(const copula::Copula& copula, const VectorView& theta, const VectorView& first_scores,
                                  const VectorView& quantile_scores, int threads) {
  if (theta.size() != first_scores.size())
    throw DataError(format_message("theta has length ", theta.size(), "; expected ", first_scores.size(),
                                   ", the length of first_scores."));
  // The moments use the trapezoid rule over the probability's normal score, in which the quantile is smooth.
  constexpr Index kNodes = 49;
  const Eigen::ArrayXd nodes = Eigen::ArrayXd::LinSpaced(kNodes, -6, 6), densities = (-nodes.square() / 2).exp();
  const Eigen::ArrayXd weights = densities / densities.sum();
  Matrix result(first_scores.size(), 2 + quantile_scores.size());
  copula::sum_over_blocks(first_scores.size(), threads, [&](Index block_start) {
    const copula::Copula::Theta prepared_theta = copula.prepare_theta(load_block(theta, block_start));
    const Probability first_probability = Probability::from_score(load_block(first_scores, block_start));
    const auto compute_quantile = [&](double normal_score) {
      return copula.hinv(first_probability, Probability::from_score(Block::Constant(normal_score)), prepared_theta)
          .score();
    };
    const Block median = compute_quantile(0);
    Block first_moment = Block::Zero(), second_moment = Block::Zero();
    for (Index i = 0; i < kNodes; ++i) {
      const Block difference = compute_quantile(nodes[i]) - median;
      first_moment += weights[i] * difference;
      second_moment += weights[i] * difference.square();
    }
    store_block(median + first_moment, result.col(0), block_start);
    store_block((second_moment - first_moment.square()).sqrt(), result.col(1), block_start);
    for (Index j = 0; j < quantile_scores.size(); ++j)
      store_block(compute_quantile(quantile_scores[j]), result.col(2 + j), block_start);
    return 0.0;
  });
  return result;
}

}  // namespace longcop::joint
