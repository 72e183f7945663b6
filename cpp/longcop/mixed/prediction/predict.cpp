#include "longcop/mixed/prediction/predict.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/covariance/cholesky.hpp"
#include "longcop/covariance/prediction/conditional_moments.hpp"
#include "longcop/mixed/residuals.hpp"
#include "longcop/runtime/exceptions.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::mixed {

Predictions predict(const Design& design, const Estimate& estimate, const Matrix& beta_covariance,
                    const Targets& targets, int threads) {
  constexpr Index kTargetsPerTask = 4096;
  const Components components = design.parameterization().to_components(estimate.x);
  check_targets(design, components.phi, targets);
  const Index target_count = targets.size(), coefficient_count = design.coefficient_count();
  Predictions result{Vector(target_count), Vector(target_count), Vector(target_count), Vector(target_count)};

  const std::vector<Index> offsets = compute_batch_offsets(design.covariance_model(), targets, target_count, 256);
  const Index batch_count = std::ssize(offsets) - 1,
              task_count = std::min(batch_count, ceil_divide(target_count, kTargetsPerTask));
  parallel_for(task_count, threads, [&](Index task) {
    covariance::ConditionalMoments moments(design.covariance_model());
    Matrix columns;
    Vector adjusted_x(coefficient_count);
    for (Index batch_index = task * batch_count / task_count; batch_index < (task + 1) * batch_count / task_count;
         ++batch_index) {
      const covariance::TargetBatch batch(design.covariance_model(), targets, offsets[batch_index],
                                          offsets[batch_index + 1]);
      const Index first_row = batch.visit_count() > 0 ? design.first_row(batch.subject) : 0;
      columns.resize(batch.visit_count(), coefficient_count + 1);
      columns.leftCols(coefficient_count) = design.data().x.middleRows(first_row, batch.visit_count());
      columns.col(coefficient_count) = design.data().y.segment(first_row, batch.visit_count());
      moments.condition(components, batch, columns);
      for (Index i = 0, target = batch.begin; i < batch.size(); ++i, ++target) {
        adjusted_x = targets.x.row(target).transpose() - moments.conditional_means.col(i).head(coefficient_count);
        result.mean[target] = adjusted_x.dot(estimate.beta) + moments.conditional_means(coefficient_count, i);
        result.beta_variance[target] = adjusted_x.dot(beta_covariance.lazyProduct(adjusted_x));
        result.conditional_variance[target] = estimate.scale * moments.variance[i];
        result.white_variance[target] =
            estimate.scale * components.white_variance * std::pow(components.ratios[batch.groups[i]], 2);
      }
    }
  });
  return result;
}

Matrix condition_on_earlier_rows(const Design& design, const Estimate& estimate, const Targets& targets,
                                 const VectorView& cutoff_times, int threads) {
  const Components components = design.parameterization().to_components(estimate.x);
  check_targets(design, components.phi, targets);
  if (cutoff_times.size() != targets.size() || design.schedule().time.size() == 0)
    throw DataError("The times are missing: the design needs times, and cutoff_times needs one per target.");
  const Vector residuals = design.data().y - compute_marginal_means(design, estimate);
  Matrix result = Matrix::Zero(targets.size(), 2);
  const std::vector<Index> offsets = compute_batch_offsets(design.covariance_model(), targets, 256, 256);
  parallel_for(std::ssize(offsets) - 1, threads, [&](Index batch_index) {
    if (targets.subjects[offsets[batch_index]] >= design.series_count()) return;
    const covariance::TargetBatch batch(design.covariance_model(), targets, offsets[batch_index],
                                        offsets[batch_index + 1]);
    const Index first_row = design.first_row(batch.subject), visit_count = batch.visit_count(),
                target_count = batch.size();
    const Vector repeated_observed_times = batch.observed_times.replicate(target_count, 1),
                 repeated_target_times = batch.times.transpose().replicate(visit_count, 1).reshaped();
    Matrix columns(visit_count, target_count + 1);
    columns << serial::compute_process_values(design.parameterization().structure(), components.phi,
                                              repeated_observed_times.cwiseMin(repeated_target_times),
                                              repeated_observed_times.cwiseMax(repeated_target_times))
                   .reshaped(visit_count, target_count),
        residuals.segment(first_row, visit_count);
    columns.leftCols(target_count).array() *=
        components.ratios(batch.observed_groups).lazyProduct(components.ratios(batch.groups).transpose()).array();
    columns.leftCols(target_count) += batch.observed_effects.transpose().lazyProduct(components.g * batch.effects);
    // The factor is triangular, so its first rows whiten the earlier visits alone.
    covariance::SeriesCholesky(design.covariance_model(), components, batch.subject).whiten(columns);
    const auto times = design.schedule().time.segment(first_row, visit_count);
    for (Index i = 0; i < target_count; ++i) {
      const auto earlier_rows =
          columns.topRows(std::ranges::lower_bound(times, cutoff_times[batch.begin + i]) - times.begin());
      result.row(batch.begin + i) << earlier_rows.col(i).dot(earlier_rows.col(target_count)),
          estimate.scale * earlier_rows.col(i).squaredNorm();
    }
  });
  return result;
}

}  // namespace longcop::mixed
