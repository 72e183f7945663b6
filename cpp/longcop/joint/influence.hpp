#pragma once

#include <memory>
#include <vector>

#include "longcop/joint/model.hpp"

namespace longcop::joint {

/// The effect of each cluster, through the margins' estimates, on sums over the pairs.
/// It owns its workspace, so it is not thread-safe.
class Influence {
 public:
  /// @param model The first stage, which must outlive this object.
  /// @param threads The maximum number of threads.
  Influence(const Model& model, int threads);

  /// Adds the effects through one margin. The derivatives are with respect to its normal scores, with a row for each
  /// pair.
  /// @param margin_index The index of the margin.
  /// @param within_levels The derivatives of a sum over each level's pairs, if there are several; or empty. These sums
  /// come first.
  /// @param dense A column of derivatives for each other sum.
  /// @param by_cluster Accumulates the effects, with a row for each cluster and a column for each sum.
  void add_effects(std::size_t margin_index, const VectorView& within_levels, const MatrixView& dense,
                   MatrixRef by_cluster);

 private:
  const Model& model_;
  std::vector<std::unique_ptr<margin::Influence>> influences_;
};

}  // namespace longcop::joint
