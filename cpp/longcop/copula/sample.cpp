#include "longcop/copula/sample.hpp"

namespace longcop::copula {

Vector expand_levels(const IndexMap& offsets, const VectorView& by_level) {
  Vector by_pair(offsets[by_level.size()]);
  for (Index i = 0; i < by_level.size(); ++i)
    std::fill(by_pair.data() + offsets[i], by_pair.data() + offsets[i + 1], by_level[i]);
  return by_pair;
}

Vector sum_by_level(const IndexMap& offsets, const VectorView& by_pair) {
  Vector sums = Vector::Zero(offsets.size() - 1);
  for (Index i = 0; i < sums.size(); ++i) {
    for (Index pair = offsets[i]; pair < offsets[i + 1]; ++pair) sums[i] += by_pair[pair];
  }
  return sums;
}

PointTerms::PointTerms(const Copula& copula, const Pairs& pairs, int threads)
    : weights_(pairs.weights),
      pair_count_(pairs.u.size()),
      stride_(copula.family().point_term_count()),
      threads_(threads),
      terms_(new Block[ceil_divide(pair_count_, kBlockSize) * stride_]) {
  sum_over_blocks(pair_count_, threads, [&](Index start_index) {
    copula.compute_point_terms(Probability::from(load_block(pairs.u, start_index), pairs.scale),
                               Probability::from(load_block(pairs.v, start_index), pairs.scale),
                               &terms_[start_index / kBlockSize * stride_]);
    return 0.0;
  });
}

}  // namespace longcop::copula
