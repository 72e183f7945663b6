#pragma once

#include "longcop/covariance/model.hpp"

namespace longcop::covariance {

/// Borrowed arrays that define the quantities z' b + (the serial process at `time`), sorted by subject and then time.
struct Targets {
  /// The index in the model of each target's subject. An index of at least `series_count()` denotes a subject with no
  /// observed rows, and `series_count()` itself denotes a different subject for each target.
  IndexMap subjects;
  MatrixMap z;
  /// `time` is empty if the structure does not use time, and `groups` is empty if the model has no groups.
  VectorMap time;
  IndexMap groups;
  /// If false, the targets exclude the process, as when the random effects themselves are predicted.
  bool with_process;

  Index size() const { return subjects.size(); }
  Index group(Index i) const { return groups.size() > 0 ? groups[i] : 0; }
};

/// Throws unless the shapes of `targets` match `model`, and the process is defined at their times under `phi`.
void check_targets(const CovarianceModel& model, const Vector& phi, const Targets& targets);

/// Consecutive targets of one subject, with the arrays that do not depend on the parameters.
struct TargetBatch {
  TargetBatch(const CovarianceModel& model, const Targets& targets, Index begin, Index end);

  Index size() const { return times.size(); }
  Index visit_count() const { return observed_times.size(); }
  /// Returns the coefficient of the process in target `i`.
  double get_loading(Index i, const Components& components) const {
    return with_process ? components.ratios[groups[i]] : 0;
  }

  Index begin, subject;
  bool with_process;
  /// Each pair of fields describes the targets and the subject's observed rows, if any. The effects have one column per
  /// target or row, in the model's basis.
  Vector times, observed_times;
  Matrix effects, observed_effects;
  std::vector<Index> groups, observed_groups;
  /// The times of the rows and targets, merged in ascending order. `events` has t for row t, and -1 - i for target i.
  Vector timeline;
  std::vector<Index> events;
};

/// Returns the first target of each batch, followed by the target count. Only the Kalman smoother benefits from large
/// batches, so `max_smoothed_size` limits its batches and `max_other_size` limits all others.
std::vector<Index> compute_batch_offsets(const CovarianceModel& model, const Targets& targets, Index max_smoothed_size,
                                         Index max_other_size);

}  // namespace longcop::covariance
