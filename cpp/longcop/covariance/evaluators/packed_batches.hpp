#pragma once

#include <array>
#include <span>
#include <vector>

#include "longcop/covariance/evaluators/evaluator.hpp"

namespace longcop::covariance {

/// The subjects' rows in the orthogonal bases, interleaved with one subject per SIMD lane. Every entry after a
/// subject's last visit is 0.
class PackedBatches {
 public:
  struct Batch {
    Index first_step, step_count;
    Lane weights, visit_counts;
    std::array<Index, kLanes> subjects;
  };

  explicit PackedBatches(const CovarianceModel& model) : model_(model), space_(*model.structure().state_space()) {}

  /// Packs the `subjects` that have a positive weight. They must be sorted by decreasing visit count.
  void load(std::span<const Index> subjects, const WeightedColumns& sample);

  const std::vector<Batch>& batches() const { return batches_; }
  Index column_count() const { return row_stride_ - model_.effect_count(); }
  Index step_count() const { return step_count_; }
  const Lane* effects(Index step) const { return rows_.data() + step * row_stride_; }
  const Lane* columns(Index step) const { return effects(step) + model_.effect_count(); }
  /// Returns a value for each of `kBlockSize / kLanes` consecutive steps from `step`: the preceding gap if the process
  /// has dynamic states, and the time otherwise.
  Block get_time_block(Index step) const { return Eigen::Map<const Block>(time_steps_[step].data()); }
  Index group(Index step, Index lane) const { return groups_[step * kLanes + lane]; }

 private:
  void pack_subject(Batch& batch, Index lane, Index subject, const WeightedColumns& sample);

  const CovarianceModel& model_;
  serial::StateSpace space_;
  Index row_stride_ = 0, step_count_ = 0;
  std::vector<Batch> batches_;
  std::vector<Lane> rows_, time_steps_;
  std::vector<unsigned char> groups_;
};

/// Sets `output` to `input` times the upper-trapezoidal `matrix`. The two may alias if `matrix` is square.
inline void transform_row(const Lane* input, const Matrix& matrix, Lane* output) {
  const Index extra_row_count = matrix.rows() - matrix.cols();
  for (Index j = matrix.cols() - 1; j >= 0; --j) {
    Lane sum = input[0] * matrix(0, j);
    for (Index i = 1; i <= j + extra_row_count; ++i) sum += input[i] * matrix(i, j);
    output[j] = sum;
  }
}

}  // namespace longcop::covariance
