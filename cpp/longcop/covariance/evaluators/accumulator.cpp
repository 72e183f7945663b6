#include "longcop/covariance/evaluators/accumulator.hpp"

#include <algorithm>
#include <utility>

#include "longcop/covariance/evaluators/filter.hpp"
#include "longcop/covariance/evaluators/pattern.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::covariance {
namespace {

/// The target cost of one evaluator, in filtered rows. The partition does not depend on the thread count, so neither do
/// the sums.
constexpr Index kRowsPerEvaluator = 16384;

/// Returns the cost of inverting and differentiating a matrix with `visit_count` rows, in filtered rows.
Index estimate_pattern_cost(Index visit_count) { return 30 + visit_count * visit_count * visit_count / 16; }

/// Assigns each pattern to the cheaper of the pattern and the filter evaluator.
std::vector<std::unique_ptr<LikelihoodEvaluator>> assign_evaluators(const CovarianceModel& model, Index column_count) {
  std::vector<std::unique_ptr<LikelihoodEvaluator>> evaluators;
  std::vector<Pattern> patterns;
  std::vector<Index> filtered_subjects;
  Index cost = 0;
  for (Index i = 0; i < model.pattern_count(); ++i) {
    const Pattern pattern = model.pattern(i);
    const Index visit_count = model.visit_count(pattern.front()), row_count = visit_count * std::ssize(pattern);
    const bool uses_moments = should_use_moments(model, pattern, column_count);
    if (model.structure().state_space() && !(uses_moments && row_count > estimate_pattern_cost(visit_count))) {
      filtered_subjects.insert(filtered_subjects.end(), pattern.begin(), pattern.end());
      continue;
    }
    patterns.push_back(pattern);
    cost += estimate_pattern_cost(visit_count) + (uses_moments ? 0 : row_count);
    if (cost < kRowsPerEvaluator) continue;
    evaluators.push_back(make_pattern_evaluator(model, std::exchange(patterns, {}), column_count));
    cost = 0;
  }
  if (!patterns.empty()) evaluators.push_back(make_pattern_evaluator(model, patterns, column_count));

  const auto has_more_visits = [&](Index a, Index b) { return model.visit_count(a) > model.visit_count(b); };
  if (!std::ranges::is_sorted(filtered_subjects, has_more_visits))
    std::ranges::stable_sort(filtered_subjects, has_more_visits);
  for (auto begin = filtered_subjects.begin(), end = begin; begin != filtered_subjects.end(); begin = end) {
    for (cost = 0; end != filtered_subjects.end() && (cost < kRowsPerEvaluator || (end - begin) % kLanes != 0); ++end) {
      cost += model.visit_count(*end);
    }
    evaluators.push_back(make_filter_evaluator(model, {begin, end}));
  }
  return evaluators;
}

}  // namespace

CrossProductAccumulator::CrossProductAccumulator(const CovarianceModel& model, Index column_count, int max_threads)
    : model_(model), column_count_(column_count), max_threads_(max_threads) {
  for (auto& evaluator : assign_evaluators(model, column_count)) tasks_.emplace_back().evaluator = std::move(evaluator);
}

double CrossProductAccumulator::load(const WeightedColumns& sample) {
  double row_count = 0;
  for (Index i = 0; i < model_.series_count(); ++i)
    row_count += sample.weight(i) * static_cast<double>(model_.visit_count(i));
  // Starting a thread costs as much as filtering a few thousand rows.
  threads_ = static_cast<int>(std::clamp(row_count / kRowsPerEvaluator, 1.0, static_cast<double>(max_threads_)));
  parallel_for(std::ssize(tasks_), threads_, [&](Index i) { tasks_[i].evaluator->load(sample); });
  return row_count;
}

bool CrossProductAccumulator::accumulate(const Components& components, CrossProducts& sums) {
  parallel_for(std::ssize(tasks_), threads_, [&](Index i) {
    Task& task = tasks_[i];
    task.sums.reset(column_count_);
    task.is_valid = task.evaluator->add_cross_products(components, task.sums);
  });
  sums.reset(column_count_);
  for (const Task& task : tasks_) {
    if (!task.is_valid) return false;
    sums.log_determinant += task.sums.log_determinant;
    sums.cross_products += task.sums.cross_products;
  }
  return true;
}

void CrossProductAccumulator::compute_gradient(const Components& components, const Matrix& contrasts) {
  parallel_for(std::ssize(tasks_), threads_, [&](Index i) {
    tasks_[i].gradient.set_zero_like(components);
    tasks_[i].evaluator->add_gradient(components, contrasts, tasks_[i].gradient);
  });
  for (std::size_t i = 1; i < tasks_.size(); ++i) tasks_[0].gradient += tasks_[i].gradient;
}

Vector CrossProductAccumulator::whiten(const Components& components, MatrixRef columns) {
  Vector log_determinants = Vector::Zero(model_.series_count());
  parallel_for(std::ssize(tasks_), model_.row_count() > 2 * kRowsPerEvaluator ? max_threads_ : 1,
               [&](Index i) { tasks_[i].evaluator->whiten(components, columns, log_determinants); });
  return log_determinants;
}

}  // namespace longcop::covariance
