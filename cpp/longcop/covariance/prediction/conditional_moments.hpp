#pragma once

#include "longcop/covariance/prediction/targets.hpp"
#include "longcop/covariance/transitions.hpp"

namespace longcop::covariance {

/// Conditions a batch of targets on their subject's rows. With c the covariance of a target with the rows, it computes
/// c' V^-1 times each column of row values, and the target's variance minus c' V^-1 c, relative to the residual
/// variance. For a state-space structure the cost is linear in the rows and targets. The workspace is reused between
/// calls.
class ConditionalMoments {
 public:
  explicit ConditionalMoments(const CovarianceModel& model) : model_(model), structure_(model.structure()) {}

  /// Fills `conditional_means` and `variance`. `transitions` may point to precomputed transitions for `batch.timeline`.
  void condition(const Components& components, const TargetBatch& batch, const MatrixView& columns,
                 const TransitionSequence* transitions = nullptr);

  /// The conditional means, with a row for each column of `columns` and a column for each target.
  Matrix conditional_means;
  Vector variance;

 private:
  void initialize_from_prior(const Components& components, const TargetBatch& batch);
  void condition_by_cholesky(const Components& components, const TargetBatch& batch, const MatrixView& columns);
  void condition_by_smoother(const Components& components, const TargetBatch& batch, const MatrixView& columns,
                             const TransitionSequence& transitions);

  const CovarianceModel& model_;
  const serial::Structure& structure_;
  Matrix history_, means_;
  Vector workspace_;
};

}  // namespace longcop::covariance
