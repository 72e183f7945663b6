#include "longcop/covariance/evaluators/packed_batches.hpp"

#include <utility>

namespace longcop::covariance {

void PackedBatches::load(std::span<const Index> subjects, const WeightedColumns& sample) {
  std::vector<Index> selected_subjects;
  selected_subjects.reserve(subjects.size());
  for (Index subject : subjects) {
    if (sample.weight(subject) > 0) selected_subjects.push_back(subject);
  }
  batches_.clear();
  row_stride_ = model_.effect_count() + std::ssize(sample.columns);
  step_count_ = 0;
  for (Index i = 0; i < std::ssize(selected_subjects); i += kLanes) {
    batches_.push_back({step_count_, model_.visit_count(selected_subjects[i]), Lane::Zero(), Lane::Zero(), {}});
    step_count_ += batches_.back().step_count;
  }
  rows_.assign(step_count_ * row_stride_, Lane::Zero());
  if (space_.size() > 0) time_steps_.assign(step_count_ + kBlockSize / kLanes, Lane::Zero());
  if (model_.has_groups()) groups_.assign(step_count_ * kLanes, 0);

  for (Index i = 0; i < std::ssize(selected_subjects); ++i)
    pack_subject(batches_[i / kLanes], i % kLanes, selected_subjects[i], sample);
  for (Index step = 0; step < step_count_; ++step) {
    Lane* row = rows_.data() + step * row_stride_;
    transform_row(row, model_.effect_basis(), row);
    transform_row(row + model_.effect_count(), sample.basis, row + model_.effect_count());
  }
}

void PackedBatches::pack_subject(Batch& batch, Index lane, Index subject, const WeightedColumns& sample) {
  const Index first_row = model_.first_row(subject), visit_count = model_.visit_count(subject);
  batch.subjects[lane] = subject;
  batch.weights[lane] = sample.weight(subject);
  batch.visit_counts[lane] = static_cast<double>(visit_count);
  Lane* destination = rows_.data() + batch.first_step * row_stride_;
  const auto pack_column = [&](const double* column) {
    for (Index t = 0; t < visit_count; ++t) destination[t * row_stride_][lane] = column[first_row + t];
    ++destination;
  };
  for (Index j = 0; j < model_.effect_count(); ++j) pack_column(model_.data().z.col(j).data());
  for (const double* column : sample.columns) pack_column(column);
  double previous_time = model_.structure().origin();
  for (Index t = 0; !time_steps_.empty() && t < visit_count; ++t) {
    const double time = model_.time(first_row + t);
    time_steps_[batch.first_step + t][lane] =
        space_.dynamic_state_count ? time - std::exchange(previous_time, time) : time;
  }
  for (Index t = 0; !groups_.empty() && t < visit_count; ++t) {
    groups_[(batch.first_step + t) * kLanes + lane] = static_cast<unsigned char>(model_.group(first_row + t));
  }
}

}  // namespace longcop::covariance
