#include "longcop/covariance/prediction/conditional_moments.hpp"

#include "longcop/covariance/cholesky.hpp"

namespace longcop::covariance {

void ConditionalMoments::condition(const Components& components, const TargetBatch& batch, const MatrixView& columns,
                                   const TransitionSequence* transitions) {
  conditional_means.setZero(columns.cols(), batch.size());
  if (batch.visit_count() == 0 || !structure_.state_space()) {
    initialize_from_prior(components, batch);
    if (batch.visit_count() > 0) condition_by_cholesky(components, batch, columns);
  } else if (transitions) {
    condition_by_smoother(components, batch, columns, *transitions);
  } else {
    condition_by_smoother(components, batch, columns, TransitionSequence(structure_, components.phi, batch.timeline));
  }
}

void ConditionalMoments::initialize_from_prior(const Components& components, const TargetBatch& batch) {
  variance = serial::compute_process_values(structure_, components.phi, batch.times, batch.times);
  for (Index i = 0; i < batch.size(); ++i) {
    const auto effects = batch.effects.col(i);
    variance[i] =
        variance[i] * std::pow(batch.get_loading(i, components), 2) + effects.dot(components.g.lazyProduct(effects));
  }
}

void ConditionalMoments::condition_by_cholesky(const Components& components, const TargetBatch& batch,
                                               const MatrixView& columns) {
  const Index visit_count = batch.visit_count(), column_count = columns.cols(), target_count = batch.size();
  history_.resize(visit_count, column_count + target_count);
  history_.leftCols(column_count) = columns;
  history_.rightCols(target_count).noalias() = batch.observed_effects.transpose() * (components.g * batch.effects);
  if (batch.with_process) {
    const Vector repeated_observed_times = batch.observed_times.replicate(target_count, 1);
    const Vector repeated_target_times =
        Vector::NullaryExpr(visit_count * target_count, [&](Index i) { return batch.times[i / visit_count]; });
    const Vector process_covariances = serial::compute_process_values(
        structure_, components.phi, repeated_observed_times.cwiseMin(repeated_target_times),
        repeated_observed_times.cwiseMax(repeated_target_times));
    for (Index i = 0; i < process_covariances.size(); ++i) {
      history_(i % visit_count, column_count + i / visit_count) +=
          process_covariances[i] * batch.get_loading(i / visit_count, components) *
          components.ratios[batch.observed_groups[i % visit_count]];
    }
  }
  SeriesCholesky(model_, components, batch.subject).whiten(history_);
  conditional_means.noalias() = history_.leftCols(column_count).transpose() * history_.rightCols(target_count);
  variance -= history_.rightCols(target_count).colwise().squaredNorm().transpose();
}

// The targets are inserted in the subject's timeline as unobserved rows.
void ConditionalMoments::condition_by_smoother(const Components& components, const TargetBatch& batch,
                                               const MatrixView& columns, const TransitionSequence& transitions) {
  Matrix cov = transitions.make_initial_covariance(components.g);
  const Index column_count = columns.cols(), state_count = cov.rows(), event_count = batch.timeline.size();
  // Each event's column has the loading, and then a row's gain or a target's covariance with the state. For a row,
  // these are followed by its precision and by its innovations times that precision.
  history_.resize(2 * state_count + 1 + column_count, event_count);
  means_.setZero(state_count, column_count);
  variance.resize(batch.size());
  for (Index e = 0; e < event_count; ++e) {
    transitions.predict_covariance(e, cov);
    for (Index c = 0; c < column_count; ++c) transitions.predict_state(e, means_.col(c).data());
    const Index row = batch.events[e], target = -1 - row;
    double *loading = history_.col(e).data(), *gain = loading + state_count, *precision = gain + state_count;
    const double ratio =
        row >= 0 ? components.ratios[batch.observed_groups[row]] : batch.get_loading(target, components);
    transitions.fill_loading(e, ratio, loading);
    std::copy_n(row >= 0 ? batch.observed_effects.col(row).data() : batch.effects.col(target).data(),
                components.g.rows(), loading + transitions.size());
    if (row < 0) {
      variance[target] = kalman::compute_quadratic_form(state_count, loading, cov.data(), gain, 0.0);
      for (Index c = 0; c < column_count; ++c)
        conditional_means(c, target) = kalman::dot(state_count, loading, means_.col(c).data());
      continue;
    }
    kalman::update_covariance(state_count, loading, components.white_variance * ratio * ratio, cov.data(), gain,
                              *precision);
    for (Index c = 0; c < column_count; ++c) {
      const double innovation = kalman::compute_innovation(state_count, loading, means_.col(c).data(), columns(row, c));
      kalman::add_scaled(state_count, gain, innovation, means_.col(c).data());
      precision[1 + c] = innovation * *precision;
    }
  }

  Matrix &information = cov.setZero(), &state_adjoints = means_.setZero();
  workspace_.resize(state_count);
  // Events before the first target affect no target, so the backward pass stops there.
  for (Index e = event_count - 1, remaining_count = batch.size(); remaining_count > 0; --e) {
    const double *loading = history_.col(e).data(), *gain = loading + state_count, *precision = gain + state_count;
    if (const Index target = -1 - batch.events[e]; target >= 0) {
      variance[target] -= kalman::compute_quadratic_form(state_count, gain, information.data(), workspace_.data(), 0.0);
      for (Index c = 0; c < column_count; ++c)
        conditional_means(c, target) += kalman::dot(state_count, gain, state_adjoints.col(c).data());
      --remaining_count;
    } else {
      kalman::update_information(state_count, loading, gain, *precision, information.data(), workspace_.data());
      for (Index c = 0; c < column_count; ++c) {
        kalman::add_scaled(
            state_count, loading,
            kalman::compute_innovation(state_count, gain, state_adjoints.col(c).data(), precision[1 + c]),
            state_adjoints.col(c).data());
      }
    }
    if (!transitions.dynamic_state_count()) continue;
    kalman::propagate_information(transitions.dynamic_state_count(), state_count, transitions.transition(e),
                                  information.data());
    for (Index c = 0; c < column_count; ++c)
      kalman::apply_transpose(transitions.dynamic_state_count(), transitions.transition(e),
                              state_adjoints.col(c).data());
  }
}

}  // namespace longcop::covariance
