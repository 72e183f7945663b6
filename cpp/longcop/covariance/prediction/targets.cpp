#include "longcop/covariance/prediction/targets.hpp"

#include "longcop/runtime/exceptions.hpp"

namespace longcop::covariance {

void check_targets(const CovarianceModel& model, const Vector& phi, const Targets& targets) {
  const Index target_count = targets.size(), group_count = std::max<Index>(std::ssize(model.specification().levels), 1);
  const bool uses_time = targets.with_process && model.uses_time();
  if (targets.z.rows() != target_count || targets.z.cols() != model.effect_count() ||
      (uses_time && targets.time.size() != target_count) ||
      (targets.groups.size() != 0 && targets.groups.size() != target_count) || (targets.subjects.array() < 0).any() ||
      (targets.groups.array() < 0 || targets.groups.array() >= group_count).any()) {
    throw DataError(format_message("The targets' subjects, z, time or groups do not match the model; expected ",
                                   target_count, " rows, ", model.effect_count(),
                                   " columns of z, non-negative subjects and groups from 0 to ", group_count - 1, "."));
  }
  double reference_time = 0;
  for (Index i = 0; uses_time && i < target_count; ++i) {
    const Index subject = targets.subjects[i];
    if (i == 0 || subject != targets.subjects[i - 1] || subject == model.series_count()) {
      reference_time = subject < model.series_count() ? model.time(model.first_row(subject)) : targets.time[i];
    }
    const std::string error_message = model.structure().validate_prediction_time(phi, targets.time[i], reference_time);
    if (!error_message.empty()) throw RowError(error_message, i);
  }
}

TargetBatch::TargetBatch(const CovarianceModel& model, const Targets& targets, Index first_target, Index end)
    : begin(first_target),
      subject(targets.subjects[first_target]),
      with_process(targets.with_process),
      effects(targets.z.middleRows(first_target, end - first_target).lazyProduct(model.effect_basis()).transpose()),
      groups(end - first_target) {
  for (Index i = first_target; i < end; ++i) groups[i - first_target] = targets.group(i);
  if (subject < model.series_count()) {
    observed_times = model.get_times(subject);
    observed_effects = model.get_effects(subject).transpose();
    observed_groups.resize(visit_count());
    for (Index t = 0; t < visit_count(); ++t) observed_groups[t] = model.group(model.first_row(subject) + t);
  }
  // A target that has no time is assigned that of the last visit, where the filter has processed every row.
  if (with_process && model.uses_time()) {
    times = targets.time.segment(first_target, end - first_target);
  } else {
    times.setConstant(end - first_target, visit_count() > 0 ? observed_times[visit_count() - 1] : model.time(0));
  }

  timeline.resize(visit_count() + size());
  events.resize(timeline.size());
  for (Index t = 0, i = 0; t + i < timeline.size();) {
    const bool is_row = i == size() || (t < visit_count() && observed_times[t] <= times[i]);
    timeline[t + i] = is_row ? observed_times[t] : times[i];
    events[t + i] = is_row ? t : -1 - i;
    ++(is_row ? t : i);
  }
}

std::vector<Index> compute_batch_offsets(const CovarianceModel& model, const Targets& targets, Index max_smoothed_size,
                                         Index max_other_size) {
  const bool is_filtered = model.structure().state_space().has_value();
  std::vector<Index> offsets;
  for (Index i = 0; i < targets.size(); ++i) {
    const Index max_size =
        is_filtered && targets.subjects[i] < model.series_count() ? max_smoothed_size : max_other_size;
    if (i == 0 || targets.subjects[i] != targets.subjects[i - 1] || i - offsets.back() == max_size)
      offsets.push_back(i);
  }
  offsets.push_back(targets.size());
  return offsets;
}

}  // namespace longcop::covariance
