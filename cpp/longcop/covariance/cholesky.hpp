#pragma once

#include <vector>

#include "longcop/covariance/model.hpp"
#include "longcop/covariance/transitions.hpp"

namespace longcop::covariance {

/// The Cholesky factor L of a subject's covariance divided by the residual variance, with rows in time order. For a
/// state-space structure it is stored as the Kalman gains, so its cost is linear in the number of visits.
class SeriesCholesky {
 public:
  SeriesCholesky(const CovarianceModel& model, const Components& components, Index subject);

  /// Returns log|L|, which is half the log-determinant of the covariance.
  double compute_log_determinant() const;
  /// Replaces `values` by L times `values`.
  void apply_factor(VectorRef values) const;
  /// Replaces each column by L^-1 times it.
  void whiten(MatrixRef columns) const;
  /// Adjusts the whitened `values` of rows with equal `times` so that each is conditioned on strictly earlier times.
  /// The result then does not depend on the order of tied rows.
  void adjust_for_ties(const VectorView& times, VectorRef values) const;

 private:
  /// Multiplies `values` by the diagonal block of L that starts at row `first_visit`, as if earlier innovations were 0.
  void apply_factor_from(Index first_visit, VectorRef values) const;

  bool is_filtered_;
  TransitionSequence transitions_;
  Index state_count_ = 0;
  /// The dense L, or one column per visit with the innovation's standard deviation, the loadings and the gains.
  Matrix factor_;
};

/// Calls `body(task, subject, factor)` for every subject, factoring each pattern once per task. There are
/// `count_tasks(model)` tasks, and the calls of one task are made by one thread in a fixed order.
void for_each_factor(const CovarianceModel& model, const Components& components, int threads,
                     const std::function<void(Index task, Index subject, const SeriesCholesky&)>& body);
Index count_tasks(const CovarianceModel& model);

/// Applies `SeriesCholesky::adjust_for_ties` to each column, for every series that has rows with equal times.
void adjust_for_ties(const CovarianceModel& model, const Components& components, MatrixRef columns);

}  // namespace longcop::covariance
