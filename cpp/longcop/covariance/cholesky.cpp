#include "longcop/covariance/cholesky.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "longcop/covariance/assembler.hpp"
#include "longcop/math/linalg.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::covariance {
namespace {

/// A state vector on the stack, whose first `state_count` entries are initialised to 0.
struct ZeroState : std::array<double, kMaxEffects + serial::kMaxStates> {
  explicit ZeroState(Index state_count) { std::fill_n(data(), state_count, 0.0); }
};
constexpr Index kMaxTasks = 64, kRowsPerTask = 8192;

}  // namespace

SeriesCholesky::SeriesCholesky(const CovarianceModel& model, const Components& components, Index subject)
    : is_filtered_(model.structure().state_space()) {
  if (!is_filtered_) {
    compute_cholesky_in_place(factor_ = assemble_dense_covariance(model, components, subject));
    return;
  }
  const Index first_row = model.first_row(subject), visit_count = model.visit_count(subject);
  transitions_ = TransitionSequence(model.structure(), components.phi, model.get_times(subject));
  Matrix cov = transitions_.make_initial_covariance(components.g);
  state_count_ = cov.rows();
  factor_.resize(1 + 2 * state_count_, visit_count);
  factor_.middleRows(1 + transitions_.size(), model.effect_count()) = model.get_effects(subject).transpose();
  for (Index t = 0; t < visit_count; ++t) {
    double* visit = factor_.col(t).data();
    const double ratio = components.ratios[model.group(first_row + t)];
    transitions_.predict_covariance(t, cov);
    transitions_.fill_loading(t, ratio, visit + 1);
    double precision;
    visit[0] = std::sqrt(kalman::update_covariance(state_count_, visit + 1, components.white_variance * ratio * ratio,
                                                   cov.data(), visit + 1 + state_count_, precision));
  }
}

double SeriesCholesky::compute_log_determinant() const {
  return is_filtered_ ? factor_.row(0).array().log().sum() : factor_.diagonal().array().log().sum();
}

void SeriesCholesky::apply_factor(VectorRef values) const { apply_factor_from(0, values); }

void SeriesCholesky::apply_factor_from(Index first_visit, VectorRef values) const {
  if (!is_filtered_) {
    for (Index t = values.size() - 1; t >= 0; --t)
      values[t] = factor_.row(first_visit + t).segment(first_visit, t + 1).dot(values.head(t + 1));
    return;
  }
  ZeroState mean(state_count_);
  for (Index t = 0; t < values.size(); ++t) {
    const double* visit = factor_.col(first_visit + t).data();
    transitions_.predict_state(first_visit + t, mean.data());
    const double innovation = visit[0] * values[t];
    values[t] = innovation + kalman::dot(state_count_, visit + 1, mean.data());
    kalman::add_scaled(state_count_, visit + 1 + state_count_, innovation, mean.data());
  }
}

void SeriesCholesky::whiten(MatrixRef columns) const {
  if (!is_filtered_) return factor_.triangularView<Eigen::Lower>().solveInPlace(columns);
  for (auto values : columns.colwise()) {
    ZeroState mean(state_count_);
    for (Index t = 0; t < values.size(); ++t) {
      const double* visit = factor_.col(t).data();
      transitions_.predict_state(t, mean.data());
      const double innovation = kalman::compute_innovation(state_count_, visit + 1, mean.data(), values[t]);
      kalman::add_scaled(state_count_, visit + 1 + state_count_, innovation, mean.data());
      values[t] = innovation / visit[0];
    }
  }
}

void SeriesCholesky::adjust_for_ties(const VectorView& times, VectorRef values) const {
  // Conditional on earlier times, tied rows equal their diagonal block of L times their innovations.
  for (Index first_visit = 0, tie_count = 1; first_visit < times.size(); first_visit += tie_count) {
    for (tie_count = 1; first_visit + tie_count < times.size() && times[first_visit + tie_count] == times[first_visit];)
      ++tie_count;
    if (tie_count == 1) continue;
    Vector variances = Vector::Zero(tie_count);
    for (Index j = 0; j < tie_count; ++j) {
      Vector column = Vector::Unit(tie_count - j, 0);
      apply_factor_from(first_visit + j, column);
      variances.tail(tie_count - j) += column.cwiseAbs2();
    }
    apply_factor_from(first_visit, values.segment(first_visit, tie_count));
    values.segment(first_visit, tie_count).array() /= variances.array().sqrt();
  }
}

Index count_tasks(const CovarianceModel& model) {
  return std::min({kMaxTasks, ceil_divide(model.row_count(), kRowsPerTask), model.series_count()});
}

void for_each_factor(const CovarianceModel& model, const Components& components, int threads,
                     const std::function<void(Index, Index, const SeriesCholesky&)>& body) {
  const Index task_count = count_tasks(model), series_count = model.series_count();
  parallel_for(task_count, threads, [&](Index task) {
    std::optional<SeriesCholesky> factor;
    for (Index i = task * series_count / task_count, pattern = -1; i < (task + 1) * series_count / task_count; ++i) {
      const Index subject = model.by_pattern()[i];
      if (std::exchange(pattern, model.pattern_index(subject)) != model.pattern_index(subject))
        factor.emplace(model, components, subject);
      body(task, subject, *factor);
    }
  });
}

void adjust_for_ties(const CovarianceModel& model, const Components& components, MatrixRef columns) {
  const VectorMap& times = model.data().schedule.time;
  for (Index subject = 0; times.size() > 0 && subject < model.series_count(); ++subject) {
    const Index first_row = model.first_row(subject), visit_count = model.visit_count(subject);
    const auto series_times = times.segment(first_row, visit_count);
    if (std::ranges::adjacent_find(series_times) == series_times.end()) continue;
    const SeriesCholesky factor(model, components, subject);
    for (auto values : columns.colwise()) factor.adjust_for_ties(series_times, values.segment(first_row, visit_count));
  }
}

}  // namespace longcop::covariance
