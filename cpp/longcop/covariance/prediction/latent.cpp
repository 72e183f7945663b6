#include "longcop/covariance/prediction/latent.hpp"

#include <cmath>

#include <Eigen/LU>

#include "longcop/math/linalg.hpp"

namespace longcop::covariance {

void ProcessSampler::prepare(const Vector& phi, const Vector& timeline) {
  if (timeline.size() == timeline_.size() && timeline == timeline_ && phi == phi_) return;
  phi_ = phi;
  timeline_ = timeline;
  if (space_) transitions_ = TransitionSequence(structure_, phi, timeline);
  if (!space_) root_ = compute_symmetric_root(serial::compute_process_matrix(structure_, phi, timeline));
}

void ProcessSampler::draw(Rng& rng, Vector& path) {
  path.resize(timeline_.size());
  state_.resize(space_ ? space_->size() : path.size());
  fill_normal(rng, as_span(state_));
  if (!space_) {
    path.noalias() = root_ * state_;
    return;
  }
  loading_.resize(state_.size());
  for (Index i = 0; i < state_.size(); ++i) state_[i] *= kalman::get_initial_variance(space_->dynamic_state_count, i);
  for (Index e = 0; e < path.size(); ++e) {
    transitions_.predict_state(e, state_.data());
    if (space_->dynamic_state_count > 0) add_noise(transitions_.transition(e), rng);
    transitions_.fill_loading(e, 1, loading_.data());
    path[e] = loading_.dot(state_);
  }
}

void ProcessSampler::add_noise(const serial::Transition<double>& transition, Rng& rng) {
  if (!(transition.noise > 0)) return;
  const double last_state_noise = std::sqrt(transition.noise) * draw_normal(rng),
               regression_coefficient = transition.cross_noise / transition.noise;
  state_[space_->dynamic_state_count - 1] += last_state_noise;
  if (space_->dynamic_state_count == 1) return;
  state_[0] += regression_coefficient * last_state_noise +
               std::sqrt(std::max(transition.position_noise - regression_coefficient * transition.cross_noise, 0.0)) *
                   draw_normal(rng);
}

void draw_exchangeable(double white_variance, double shared_variance, Rng& rng, VectorRef values) {
  // The mean of the values and their differences from it are independent, so they are scaled separately.
  fill_normal(rng, as_span(values));
  const auto value_count = static_cast<double>(values.size());
  const double mean = value_count > 0 ? values.mean() : 0;
  values = std::sqrt(white_variance) * (values.array() - mean) +
           std::sqrt(std::max(white_variance + value_count * shared_variance, 0.0)) * mean;
}

void LatentSampler::set_components(const Components& components) {
  components_ = components;
  effects_root_ = compute_symmetric_root(components.g);
  const Vector zero_time = Vector::Zero(1);
  shared_variance_ = model_.uses_time()
                         ? 0
                         : serial::compute_process_values(model_.structure(), components.phi, zero_time, zero_time)[0];
}

// Under compound symmetry the error that a subject's rows share acts as one more random effect. Its variance may be
// negative, which Matheron's rule cannot draw, so this draws from the targets' conditional moments instead.
void LatentSampler::draw_with_shared_error(const TargetBatch& batch, const Vector& residuals, Rng& rng,
                                           VectorRef values) const {
  const Index effect_count = components_.g.rows();
  Matrix prior = Matrix::Zero(effect_count + 1, effect_count + 1), target_loadings(effect_count + 1, batch.size()),
         row_loadings(effect_count + 1, batch.visit_count());
  prior.topLeftCorner(effect_count, effect_count) = components_.g;
  prior(effect_count, effect_count) = shared_variance_;
  target_loadings.topRows(effect_count) = batch.effects;
  target_loadings.row(effect_count) = components_.ratios(batch.groups).transpose();
  if (batch.visit_count() > 0) row_loadings.topRows(effect_count) = batch.observed_effects;
  row_loadings.row(effect_count) = components_.ratios(batch.observed_groups).transpose();
  const Matrix weighted_loadings =
      row_loadings * (components_.white_variance * components_.ratios(batch.observed_groups).array().square())
                         .inverse()
                         .matrix()
                         .asDiagonal();

  // (P^-1 + B W B')^-1 = (I + P B W B')^-1 P holds for a singular or indefinite prior P too.
  const Matrix information = weighted_loadings.lazyProduct(row_loadings.transpose());
  const Matrix covariance = (Matrix::Identity(effect_count + 1, effect_count + 1) + prior.lazyProduct(information))
                                .partialPivLu()
                                .solve(prior);
  // Only the covariance within the targets' span must be positive, so negative eigenvalues are clipped there.
  const auto [squared_lengths, directions] =
      compute_eigensystem(target_loadings.lazyProduct(target_loadings.transpose()));
  const Index rank = (squared_lengths.array() > 1e-12 * squared_lengths.maxCoeff()).count();
  const Vector lengths = squared_lengths.tail(rank).cwiseSqrt();
  const Matrix scaled_directions = directions.rightCols(rank) * lengths.asDiagonal();
  Vector normals(rank);
  fill_normal(rng, as_span(normals));
  const Matrix partial_product = covariance.lazyProduct(scaled_directions);
  const Vector centred_draw =
      (compute_symmetric_root(scaled_directions.transpose().lazyProduct(partial_product)) * normals)
          .cwiseQuotient(lengths);
  values = target_loadings.transpose() *
           (covariance * (weighted_loadings * residuals) + directions.rightCols(rank) * centred_draw);
}

void LatentSampler::draw(const TargetBatch& batch, Vector& residuals, Rng& rng, VectorRef values) {
  if (batch.with_process && shared_variance_ != 0) return draw_with_shared_error(batch, residuals, rng, values);
  normals_.resize(components_.g.rows());
  fill_normal(rng, as_span(normals_));
  effects_.noalias() = effects_root_.lazyProduct(normals_);
  process_.prepare(components_.phi, batch.timeline);
  if (model_.uses_time()) process_.draw(rng, path_);
  if (!model_.uses_time()) path_.setZero(batch.timeline.size());
  normals_.resize(batch.visit_count());
  draw_exchangeable(components_.white_variance, shared_variance_, rng, normals_);

  for (Index e = 0; e < path_.size(); ++e) {
    const Index row = batch.events[e], target = -1 - row;
    if (row >= 0)
      residuals[row] -= batch.observed_effects.col(row).dot(effects_) +
                        components_.ratios[batch.observed_groups[row]] * (path_[e] + normals_[row]);
    if (row < 0)
      values[target] = batch.effects.col(target).dot(effects_) + batch.get_loading(target, components_) * path_[e];
  }
  if (batch.visit_count() == 0) return;
  conditional_moments_.condition(components_, batch, residuals, process_.transitions());
  values += conditional_moments_.conditional_means.row(0).transpose();
}

std::vector<TargetBatch> make_subject_batches(const CovarianceModel& model, const Targets& targets) {
  constexpr Index kMaxDenseTargets = 1000;
  const std::vector<Index> offsets = compute_batch_offsets(model, targets, targets.size(), targets.size());
  std::vector<TargetBatch> batches;
  for (std::size_t r = 1; r < offsets.size(); ++r) {
    const Index target_count = batches.emplace_back(model, targets, offsets[r - 1], offsets[r]).size();
    if (target_count <= kMaxDenseTargets || model.structure().state_space()) continue;
    throw DataError(
        format_message("A path has ", target_count, " rows; the limit for this structure is ", kMaxDenseTargets, "."));
  }
  return batches;
}

}  // namespace longcop::covariance
