#pragma once

#include <memory>
#include <optional>

#include "longcop/copula/copula.hpp"
#include "longcop/runtime/interrupt.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::copula {

/// Points strictly inside the unit square. `weights` is empty or holds a frequency weight for each point.
struct Pairs {
  VectorView u, v;
  Scale scale;
  VectorView weights;
};

/// Pairs sorted by level. All pairs of one level have the same theta.
struct Sample {
  Pairs pairs;
  /// The index of each level's first pair, followed by the pair count. It is empty if there is one level.
  IndexMap offsets{nullptr, 0};
  /// The design matrix, with one row per level, or empty if each level has a free theta. A level's link value is its
  /// row times the coefficients. The columns should be approximately orthogonal over the pairs, with mean square 1.
  MatrixMap design_matrix{nullptr, 0, 0};

  Index level_count() const { return std::max<Index>(offsets.size() - 1, 1); }
  bool is_regression() const { return design_matrix.size() > 0; }
  Pairs get_level_pairs(Index i) const {
    const Index first_pair = offsets.size() > 0 ? offsets[i] : 0,
                pair_count = offsets.size() > 0 ? offsets[i + 1] - first_pair : pairs.u.size();
    return {pairs.u.segment(first_pair, pair_count), pairs.v.segment(first_pair, pair_count), pairs.scale,
            pairs.weights.size() > 0 ? pairs.weights.segment(first_pair, pair_count) : pairs.weights.segment(0, 0)};
  }
};

using Flags = Eigen::Array<bool, Eigen::Dynamic, 1>;

struct Fit {
  Fit(Index level_count, std::optional<double> degrees_of_freedom)
      : theta(Vector::Constant(level_count, kNaN)),
        df(degrees_of_freedom),
        theta_on_boundary(Flags::Zero(level_count)),
        position(theta) {}

  /// The estimate for each level, or NaN if the sample does not identify it.
  Vector theta;
  std::optional<double> df;
  double llf = 0;
  /// The result of `Link::is_on_boundary` for each level.
  Flags theta_on_boundary;
  bool df_on_boundary = false, converged = true;
  /// Whether every global search in theta found exactly one local maximum.
  bool is_unimodal = true;
  /// Each level's estimate on the search scale, which is approximately atanh(tau); or the coefficients of a regression.
  Vector position;
  /// A basis of the coefficient directions that a weighted sample does not identify.
  Matrix null_space;
};

/// Repeats each value of `by_level` for every pair of its level.
Vector expand_levels(const IndexMap& offsets, const VectorView& by_level);
/// Sums `by_pair` within each level.
Vector sum_by_level(const IndexMap& offsets, const VectorView& by_pair);

/// Returns the sum of `body(start_index)` over the blocks of `row_count` rows. Blocks are summed in tasks of a fixed
/// size, so the result does not depend on `threads`.
template <class Body>
double sum_over_blocks(Index row_count, int threads, const Body& body) {
  constexpr Index kRowsPerTask = 1024 * kBlockSize;
  const auto sum_task = [&](Index task) {
    double sum = 0;
    for (Index start_index = task * kRowsPerTask; start_index < std::min(row_count, (task + 1) * kRowsPerTask);
         start_index += kBlockSize)
      sum += body(start_index);
    return sum;
  };
  if (row_count <= kRowsPerTask) return check_interrupt(), sum_task(0);
  Vector sums(ceil_divide(row_count, kRowsPerTask));
  parallel_for(sums.size(), threads, [&](Index task) { sums[task] = sum_task(task); });
  return sums.sum();
}

/// The cached terms of the pairs' log-densities that do not depend on theta.
class PointTerms {
 public:
  PointTerms(const Copula& copula, const Pairs& pairs, int threads);

  /// Returns the weighted sum over all pairs of the values that `body(start_index, terms)` returns for each block.
  template <class Body>
  double compute_sum(const Body& body) const {
    return sum_over_blocks(pair_count_, threads_, [&](Index start_index) {
      Block values = body(start_index, &terms_[start_index / kBlockSize * stride_]);
      if (weights_.size() > 0) values *= load_block(weights_, start_index);
      return pair_count_ - start_index < kBlockSize ? values.head(pair_count_ - start_index).sum() : values.sum();
    });
  }

 private:
  VectorView weights_;
  Index pair_count_, stride_;
  int threads_;
  std::unique_ptr<Block[]> terms_;
};

}  // namespace longcop::copula
