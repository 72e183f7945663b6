#pragma once

#include <memory>
#include <span>
#include <vector>

#include "longcop/copula/fit.hpp"
#include "longcop/joint/pairs.hpp"
#include "longcop/margin/margin.hpp"

namespace longcop::joint {

using Margins = std::vector<std::shared_ptr<const margin::Margin>>;

/// The first stage of the two-stage fit: fitted margins, the visits that they share, and the design of the dependence.
class Model {
 public:
  /// @param margins One for each outcome. They must be continuous.
  /// @param subject_codes For each margin, the code of each of its series. Equal codes are one subject.
  /// @param pairs The visits that have every outcome.
  /// @param rows The dependence's design, as in `copula::Sample`. Empty if each level's theta is free.
  /// @param cluster_codes The cluster of each subject, in order of their codes. If empty, each subject is a cluster.
  /// @throws DataError If the arguments are inconsistent.
  Model(Margins margins, std::span<const IndexVector> subject_codes, PairIndex pairs, Matrix rows,
        const IndexMap& cluster_codes = {nullptr, 0});

  const Margins& margins() const { return margins_; }
  const PairIndex& pairs() const { return pairs_; }
  Index pair_count() const { return pairs_.pair_count(); }

  /// The number of independent units of the sandwich estimator and of the bootstrap.
  Index cluster_count() const { return cluster_count_; }
  Index cluster_of_pair(Index pair) const { return pair_clusters_[pair]; }
  /// The cluster of each of margin i's series.
  const IndexVector& series_clusters(std::size_t i) const { return series_clusters_[i]; }

  Index level_count() const { return pairs_.level_count(); }
  /// Each pair's level, or empty if there is only one.
  IndexMap pair_levels() const { return as_map(pair_levels_); }
  IndexMap offsets() const { return as_map(pairs_.level_offsets); }
  MatrixMap rows() const { return as_map(rows_); }
  bool is_regression() const { return rows_.size() > 0; }
  /// The dependence's coordinates are a regression's coefficients, or else each level's link.
  Index coordinate_count() const { return is_regression() ? rows_.cols() : level_count(); }
  /// Returns the sum over the pairs of `weights` times the outer product of the link's gradient with respect to the
  /// coordinates.
  Matrix compute_gram(const VectorView& weights) const;

  /// Calls `body(pair, level, cluster)`.
  template <class Body>
  void for_each_pair(const Body& body) const {
    const IndexVector& level_offsets = pairs_.level_offsets;
    for (Index level = 0; level < level_count(); ++level) {
      for (Index pair = level_offsets[level]; pair < level_offsets[level + 1]; ++pair)
        body(pair, level, pair_clusters_[pair]);
    }
  }

  /// Margin i's normal scores, by pair.
  const Vector& scores(std::size_t i) const { return scores_[i]; }
  /// The input of the second stage.
  copula::Sample to_copula_sample() const {
    return {{scores_[0], scores_[1], Scale::kScore, VectorMap(nullptr, 0)}, offsets(), rows()};
  }
  /// Throws a `DataError` unless `fit` has this model's numbers of levels and coordinates.
  void validate_fit(const copula::Fit& fit) const;

 private:
  void assign_clusters(std::span<const IndexVector> subject_codes, const IndexMap& cluster_codes);

  Margins margins_;
  PairIndex pairs_;
  Matrix rows_;
  Index cluster_count_ = 0;
  std::vector<IndexVector> series_clusters_;
  IndexVector pair_clusters_, pair_levels_;
  std::vector<Vector> scores_;
};

}  // namespace longcop::joint
