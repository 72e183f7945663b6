#pragma once

#include <memory>
#include <vector>

#include "longcop/covariance/evaluators/evaluator.hpp"

namespace longcop::covariance {

/// Accumulates log|V| and W' V^-1 W over all the series of a model, for any columns W, with their gradients.
/// It owns its workspace, so each thread needs a separate instance.
class CrossProductAccumulator {
 public:
  /// @param model The covariance model, which must outlive the accumulator.
  /// @param column_count The number of columns of W, which determines the cheaper evaluator for each pattern.
  /// @param max_threads The maximum number of threads. The results do not depend on it.
  CrossProductAccumulator(const CovarianceModel& model, Index column_count, int max_threads);

  /// Whether the rows are numerous enough to be split among several evaluators.
  bool is_partitioned() const { return tasks_.size() > 1; }

  /// Copies the columns, and returns the weighted row count.
  double load(const WeightedColumns& sample);

  /// Overwrites `sums` with their values at `components`. Returns false if V is not positive definite.
  bool accumulate(const Components& components, CrossProducts& sums);

  /// Sets `gradient()` to that of log|V| + tr(C' W' V^-1 W C). It must follow `accumulate` at the same point.
  /// @param components The covariance components.
  /// @param contrasts The upper-trapezoidal C, which is treated as constant.
  void compute_gradient(const Components& components, const Matrix& contrasts);
  const Components& gradient() const { return tasks_[0].gradient; }

  /// Replaces each loaded series' rows of `columns` by L^-1 times them, where V = L L'. Before any `load`, every series
  /// counts as loaded.
  /// @return Each series' log|V|.
  Vector whiten(const Components& components, MatrixRef columns);

 private:
  struct Task {
    std::unique_ptr<LikelihoodEvaluator> evaluator;
    CrossProducts sums;
    Components gradient;
    bool is_valid;
  };

  const CovarianceModel& model_;
  Index column_count_;
  int max_threads_, threads_ = 1;
  std::vector<Task> tasks_;
};

}  // namespace longcop::covariance
