#include "longcop/covariance/evaluators/filter.hpp"

#include <utility>

#include "longcop/covariance/evaluators/packed_batches.hpp"
#include "longcop/covariance/kalman.hpp"
#include "longcop/math/linalg.hpp"

namespace longcop::covariance {
namespace {

constexpr Index kStepsPerBlock = kBlockSize / kLanes;
/// The smoother stores this many steps of history, and recomputes earlier segments from checkpoints of the state.
constexpr Index kSegmentSteps = 256;
/// The maximum of rows times basis functions that is cached. A larger basis is no faster to read than to compute.
constexpr Index kMaxCachedBasisSize = 100'000;
constexpr Index kBufferedSteps = 4 * kStepsPerBlock;

/// Evaluates the likelihood with a Kalman filter, for `kLanes` subjects at a time.
///
/// `kDynamicStates` is the number of process states that change between visits. `kStates` is the dimension of the state
/// if that is small enough to unroll the loops, and Eigen::Dynamic otherwise.
template <int kDynamicStates, int kStates>
class FilterEvaluator final : public LikelihoodEvaluator {
 public:
  FilterEvaluator(const CovarianceModel& model, std::vector<Index> subjects)
      : model_(model),
        structure_(model.structure()),
        subjects_(std::move(subjects)),
        data_(model),
        basis_count_(structure_.state_space()->basis_count),
        state_count_(kDynamicStates + basis_count_ + model.effect_count()),
        position_decays_(structure_.state_space()->position_decays),
        needs_projection_{model.parameterization().serial_parameter_count() > 0,
                          (model.has_groups() && process_state_count() > 0) || position_decays_} {}

  void load(const WeightedColumns& sample) override {
    data_.load(subjects_, sample);
    cached_basis_.clear();
    is_loaded_ = true;
  }

  bool add_cross_products(const Components& components, CrossProducts& sums) override {
    const Index column_count = data_.column_count();
    Workspace& workspace = prepare_workspace(column_count);
    cache_basis(components.phi);
    workspace.whitened.resize(kBufferedSteps * kLanes, column_count);
    Eigen::Array<double, kLanes, kBufferedSteps> variances, weights;
    Lane min_variance = Lane::Ones();
    Index buffered_count = 0;
    const auto flush_buffer = [&] {
      add_gram(workspace.whitened.topRows(buffered_count * kLanes), sums.cross_products);
      const Eigen::Map<const Eigen::ArrayXd> values(variances.data(), buffered_count * kLanes),
          counts(weights.data(), values.size());
      sums.log_determinant += (counts * values.log()).sum();
      buffered_count = 0;
    };
    for (const PackedBatches::Batch& batch : data_.batches()) {
      initialize_state(components, column_count, workspace);
      for (Index t = 0; t < batch.step_count; ++t) {
        Visit visit;
        filter_covariance(components, batch, t, workspace, visit);
        min_variance = min_variance.min(visit.variance);
        const Lane scale = (batch.weights * visit.precision).sqrt();
        const Lane* columns = data_.columns(batch.first_step + t);
        for (Index c = 0; c < column_count; ++c) {
          workspace.whitened.col(c).template segment<kLanes>(buffered_count * kLanes) =
              scale * filter_mean(visit, columns[c], c, workspace);
        }
        variances.col(buffered_count) = visit.variance;
        weights.col(buffered_count) = batch.weights;
        if (++buffered_count == kBufferedSteps) flush_buffer();
      }
    }
    flush_buffer();
    return min_variance.minCoeff() > 0;
  }

  void add_gradient(const Components& components, const Matrix& contrasts, Components& gradient) override {
    const Index column_count = contrasts.cols(), state_size = state_count(),
                checkpoint_size = state_size * (state_size + column_count);
    Workspace& workspace = prepare_workspace(column_count);
    const Index history_length =
        data_.batches().empty() ? 0 : std::min(data_.batches().front().step_count, kSegmentSteps);
    if (std::ssize(workspace.history) < history_length * 3 * column_count)
      workspace.history.resize(history_length * 3 * column_count);
    if (std::ssize(workspace.visits) < history_length) workspace.visits.resize(history_length);
    // The contrasts are known only after `add_cross_products`. Filtering again costs less than storing every row.
    for (const PackedBatches::Batch& batch : data_.batches()) {
      const Index segment_count = ceil_divide(batch.step_count, kSegmentSteps);
      workspace.checkpoints.resize((segment_count - 1) * checkpoint_size);
      initialize_state(components, column_count, workspace);
      for (Index segment = 0; segment < segment_count; ++segment) {
        if (segment + 1 < segment_count) {
          std::ranges::copy_n(workspace.means.data(), state_size * column_count,
                              std::copy_n(workspace.cov.data(), state_size * state_size,
                                          workspace.checkpoints.data() + segment * checkpoint_size));
        }
        record_segment(components, batch, segment * kSegmentSteps, contrasts, workspace);
      }
      Adjoint adjoint;
      std::fill_n(workspace.information.data(), state_size * state_size, Lane::Zero());
      workspace.state_adjoints.assign(column_count * state_size, Lane::Zero());
      for (Index segment = segment_count - 1; segment >= 0; --segment) {
        if (segment + 1 < segment_count) {
          std::copy_n(workspace.checkpoints.data() + segment * checkpoint_size, state_size * state_size,
                      workspace.cov.data());
          std::copy_n(workspace.checkpoints.data() + segment * checkpoint_size + state_size * state_size,
                      state_size * column_count, workspace.means.data());
          workspace.block_first_step = -kStepsPerBlock;
          record_segment(components, batch, segment * kSegmentSteps, contrasts, workspace);
        }
        smooth_segment(components, batch, segment * kSegmentSteps, column_count, workspace, adjoint, gradient);
      }
      finish_batch(batch, column_count, workspace, adjoint, gradient);
    }
  }

  void whiten(const Components& components, MatrixRef columns, VectorRef log_determinants) override {
    if (!is_loaded_) load({{}, Matrix(), Vector()});
    Workspace& workspace = prepare_workspace(columns.cols());
    cache_basis(components.phi);
    for (const PackedBatches::Batch& batch : data_.batches()) {
      initialize_state(components, columns.cols(), workspace);
      Index first_rows[kLanes], active_lane_count = (batch.visit_counts > 0).count();
      for (Index lane = 0; lane < active_lane_count; ++lane) first_rows[lane] = model_.first_row(batch.subjects[lane]);
      Lane log_variance_sums = Lane::Zero();
      for (Index t = 0; t < batch.step_count; ++t) {
        while (batch.visit_counts[active_lane_count - 1] <= static_cast<double>(t)) --active_lane_count;
        Visit visit;
        filter_covariance(components, batch, t, workspace, visit);
        log_variance_sums += visit.variance.log();
        const Lane scale = visit.precision.sqrt();
        for (Index c = 0; c < columns.cols(); ++c) {
          Lane values = Lane::Zero();
          for (Index lane = 0; lane < active_lane_count; ++lane) values[lane] = columns(first_rows[lane] + t, c);
          values = scale * filter_mean(visit, values, c, workspace);
          for (Index lane = 0; lane < active_lane_count; ++lane) columns(first_rows[lane] + t, c) = values[lane];
        }
      }
      for (Index lane = 0; lane < (batch.visit_counts > 0).count(); ++lane)
        log_determinants[batch.subjects[lane]] = log_variance_sums[lane];
    }
  }

 private:
  static constexpr Index kCapacity =
      kStates != Eigen::Dynamic ? kStates : kMaxEffects + (kDynamicStates ? kDynamicStates : serial::kMaxStates);
  using State = std::array<Lane, kCapacity>;
  using Transition = serial::Transition<Lane>;

  /// The gradients with respect to phi and to a group's ratio each need the filtered state projected on one direction
  /// only. `kPhi` is the direction whose transition or loading depends on phi, and `kRatio` is the direction whose
  /// loading the ratio scales. If the position state decays, the gradient with respect to phi needs both.
  enum Direction { kPhi, kRatio };

  struct Visit {
    State loading, gain;
    Lane variance, precision;
    Lane ratio;  // The error's relative standard deviation; 0 past the subject's last visit.
    Transition transition, derivative;
    /// The filtered covariance and the gain, projected on each `Direction`.
    State projected_cov[2];
    Lane projected_gain[2];
  };

  /// Buffers that all evaluators on one thread share.
  struct Workspace {
    std::array<Lane, kCapacity * kCapacity> cov, information;
    serial::TransitionBlock transition_block;
    std::vector<Block> basis_buffer;
    const Block* basis;  // The basis functions at the current block of steps, followed by their derivatives.
    Index block_first_step;
    std::vector<Lane> means, state_adjoints, history, checkpoints;
    std::vector<Visit> visits;
    Matrix whitened;

    Lane extract_lanes(const Block& block, Index step) const {
      return block.segment<kLanes>((step - block_first_step) * kLanes);
    }
  };

  /// The values that the smoother propagates backward from the next visit.
  struct Adjoint {
    static Transition make_zero_transition() {
      return {Lane::Zero(), Lane::Zero(), Lane::Zero(), Lane::Zero(), Lane::Zero(), Lane::Zero()};
    }
    Transition transition = make_zero_transition(), derivative = make_zero_transition();
    Lane white_variance_gradient = Lane::Zero(), phi_gradient = Lane::Zero();
  };

  Workspace& prepare_workspace(Index column_count) const {
    thread_local const auto workspace = std::make_unique<Workspace>();
    workspace->block_first_step = -kStepsPerBlock;
    workspace->means.resize(column_count * state_count());
    workspace->basis_buffer.resize(basis_block_count());
    return *workspace;
  }

  Index basis_block_count() const { return basis_count_ * (1 + needs_projection_[kPhi]); }
  const Block* compute_basis(const Vector& phi, Index step, Block* blocks) const {
    structure_.evaluate_basis(phi, data_.get_time_block(step), std::span(blocks, basis_count_),
                              std::span(blocks + basis_count_, basis_block_count() - basis_count_));
    return blocks;
  }
  /// Caches the basis functions at `phi`, because the gradient and every evaluation with the same `phi` reuse them.
  void cache_basis(const Vector& phi) {
    if (model_.row_count() * basis_count_ > kMaxCachedBasisSize || (!cached_basis_.empty() && phi == cached_phi_))
      return;
    cached_phi_ = phi;
    cached_basis_.resize(ceil_divide(data_.step_count(), kStepsPerBlock) * basis_block_count());
    for (Index i = 0; i * basis_block_count() < std::ssize(cached_basis_); ++i)
      compute_basis(phi, i * kStepsPerBlock, cached_basis_.data() + i * basis_block_count());
  }

  Index state_count() const { return kStates == Eigen::Dynamic ? state_count_ : kStates; }
  Index process_state_count() const { return kDynamicStates ? kDynamicStates : basis_count_; }

  void initialize_state(const Components& components, Index column_count, Workspace& workspace) const {
    const Index first_effect = process_state_count();
    for (Index i = 0; i < state_count(); ++i) {
      for (Index j = 0; j < state_count(); ++j) {
        const double process_variance = i == j ? kalman::get_initial_variance(kDynamicStates, i) : 0;
        workspace.cov[i * state_count() + j].setConstant(
            i < first_effect || j < first_effect ? process_variance : components.g(i - first_effect, j - first_effect));
      }
    }
    for (Index i = 0; i < column_count * state_count(); ++i) workspace.means[i].setZero();
  }

  /// Advances the state covariance to visit `t` and fills `visit`. This part of a step does not depend on the columns.
  void filter_covariance(const Components& components, const PackedBatches::Batch& batch, Index t, Workspace& workspace,
                         Visit& visit) const {
    const Index step = batch.first_step + t;
    const Lane is_active = (batch.visit_counts - static_cast<double>(t)).min(1.0).max(0.0);
    visit.ratio = is_active;
    for (Index lane = 0; model_.has_groups() && lane < kLanes; ++lane) {
      visit.ratio[lane] *= components.ratios[data_.group(step, lane)];
    }
    if (process_state_count() > 0 && step >= workspace.block_first_step + kStepsPerBlock) {
      workspace.block_first_step = step / kStepsPerBlock * kStepsPerBlock;
      if (kDynamicStates) {
        structure_.compute_transitions(components.phi, data_.get_time_block(workspace.block_first_step),
                                       workspace.transition_block);
      } else {
        workspace.basis = cached_basis_.empty()
                              ? compute_basis(components.phi, workspace.block_first_step, workspace.basis_buffer.data())
                              : cached_basis_.data() + step / kStepsPerBlock * basis_block_count();
      }
    }
    if constexpr (kDynamicStates > 0) {
      visit.transition =
          kalman::select_fields<Lane>(kDynamicStates, workspace.transition_block.transition,
                                      [&](const Block& block) { return workspace.extract_lanes(block, step); });
      kalman::predict_covariance(kDynamicStates, state_count(), visit.transition, workspace.cov.data());
    }
    const Lane* effects = data_.effects(step);
    for (Index i = 0; i < state_count(); ++i) {
      if (i >= process_state_count()) {
        visit.loading[i] = effects[i - process_state_count()];
      } else if (kDynamicStates) {
        visit.loading[i] = i == 0 ? visit.ratio : Lane::Zero();
      } else {
        visit.loading[i] = visit.ratio * workspace.extract_lanes(workspace.basis[i], step);
      }
    }
    const Lane white_variance = components.white_variance * visit.ratio.square() + (1 - is_active);
    visit.variance = kalman::update_covariance(state_count(), visit.loading.data(), white_variance,
                                               workspace.cov.data(), visit.gain.data(), visit.precision);
  }

  /// Advances the state mean of `column` over `visit`, and returns the innovation of `value`.
  Lane filter_mean(const Visit& visit, const Lane& value, Index column, Workspace& workspace) const {
    Lane* mean = workspace.means.data() + column * state_count();
    kalman::predict_state(kDynamicStates, visit.transition, mean);
    const Lane innovation = kalman::compute_innovation(state_count(), visit.loading.data(), mean, value);
    kalman::add_scaled(state_count(), visit.gain.data(), innovation, mean);
    return innovation;
  }

  /// Returns the projection of the state-sized `vector` on `direction`.
  Lane project_state(Direction direction, const Lane* vector, Index step, const Workspace& workspace) const {
    if (kDynamicStates) return vector[direction == kPhi ? kDynamicStates - 1 : 0];
    const Block* direction_blocks = workspace.basis + (direction == kPhi ? basis_count_ : 0);
    Lane sum = Lane::Zero();
    for (Index i = 0; i < basis_count_; ++i) sum += workspace.extract_lanes(direction_blocks[i], step) * vector[i];
    return sum;
  }

  /// Filters the segment of W C that starts at visit `first_visit`. For each visit, the history stores each column's
  /// innovation times the precision, followed by its state mean projected on each direction.
  void record_segment(const Components& components, const PackedBatches::Batch& batch, Index first_visit,
                      const Matrix& contrasts, Workspace& workspace) const {
    const Index column_count = contrasts.cols(), state_size = state_count();
    for (Index t = first_visit; t < std::min(batch.step_count, first_visit + kSegmentSteps); ++t) {
      const Index step = batch.first_step + t;
      Visit& visit = workspace.visits[t - first_visit];
      filter_covariance(components, batch, t, workspace, visit);
      Lane* row = workspace.history.data() + (t - first_visit) * 3 * column_count;
      transform_row(data_.columns(step), contrasts, row);
      for (Index c = 0; c < column_count; ++c) row[c] = filter_mean(visit, row[c], c, workspace) * visit.precision;
      if constexpr (kDynamicStates > 0) {
        visit.derivative =
            kalman::select_fields<Lane>(kDynamicStates, workspace.transition_block.derivative,
                                        [&](const Block& block) { return workspace.extract_lanes(block, step); });
      }
      for (Direction direction : {kPhi, kRatio}) {
        if (!needs_projection_[direction]) continue;
        visit.projected_gain[direction] = project_state(direction, visit.gain.data(), step, workspace);
        for (Index i = 0; i < state_size; ++i)
          visit.projected_cov[direction][i] =
              project_state(direction, workspace.cov.data() + i * state_size, step, workspace);
        for (Index c = 0; c < column_count; ++c)
          row[(1 + direction) * column_count + c] =
              project_state(direction, workspace.means.data() + c * state_size, step, workspace);
      }
    }
  }

  /// Propagates the smoother backward across the gap after a visit, given the projections of that visit's filtered
  /// state.
  void reverse_transition(const State* projected_cov, const Lane* projected_means, Index column_count,
                          Workspace& workspace, Adjoint& adjoint) const {
    const Index state_size = state_count();
    // Multiplies `vector` by the column of the transition's derivative that acts on the projected state.
    const auto apply_derivative = [&](Direction direction, const Lane* vector) -> Lane {
      if (kDynamicStates == 1) return adjoint.derivative.decay * vector[0];
      if (direction == kRatio) return adjoint.derivative.position_decay * vector[0];
      return adjoint.derivative.drift * vector[0] + adjoint.derivative.decay * vector[1];
    };
    const bool depends_on_phi[] = {needs_projection_[kPhi], kDynamicStates == 2 && position_decays_};
    Lane transition_gradient = Lane::Zero();
    for (Direction direction : {kPhi, kRatio}) {
      if (!depends_on_phi[direction]) continue;
      State predicted_cov;
      std::copy_n(projected_cov[direction].data(), state_size, predicted_cov.data());
      kalman::predict_state(kDynamicStates, adjoint.transition, predicted_cov.data());
      for (Index i = 0; i < state_size; ++i)
        transition_gradient +=
            apply_derivative(direction, workspace.information.data() + i * state_size) * predicted_cov[i];
    }
    kalman::propagate_information(kDynamicStates, state_size, adjoint.transition, workspace.information.data());
    for (Index c = 0; c < column_count; ++c) {
      Lane* state_adjoint = workspace.state_adjoints.data() + c * state_size;
      const Lane adjoint_derivatives[] = {apply_derivative(kPhi, state_adjoint),
                                          apply_derivative(kRatio, state_adjoint)};
      kalman::apply_transpose(kDynamicStates, adjoint.transition, state_adjoint);
      for (Direction direction : {kPhi, kRatio}) {
        if (depends_on_phi[direction])
          transition_gradient -= adjoint_derivatives[direction] *
                                 (projected_means[direction * column_count + c] +
                                  kalman::dot(state_size, projected_cov[direction].data(), state_adjoint));
      }
    }
    adjoint.phi_gradient += 2 * transition_gradient;
  }

  /// Returns the gradient with respect to entry (i, j) of a covariance that is added to the state at the smoother's
  /// current position.
  Lane compute_covariance_gradient(Index i, Index j, Index column_count, const Workspace& workspace) const {
    Lane sum = workspace.information[i * state_count() + j];
    for (Index c = 0; c < column_count; ++c)
      sum -= workspace.state_adjoints[c * state_count() + i] * workspace.state_adjoints[c * state_count() + j];
    return sum;
  }

  /// Returns the gradient with respect to phi through the process noise that is added before a visit.
  Lane compute_noise_gradient(const Transition& derivative, Index column_count, const Workspace& workspace) const {
    const auto get_entry = [&](Index i, Index j) { return compute_covariance_gradient(i, j, column_count, workspace); };
    if (kDynamicStates == 1) return derivative.noise * get_entry(0, 0);
    return derivative.position_noise * get_entry(0, 0) + 2 * derivative.cross_noise * get_entry(0, 1) +
           derivative.noise * get_entry(1, 1);
  }

  /// Runs the disturbance smoother, which is the filter's reverse-mode derivative, over the segment that starts at
  /// visit `first_visit`. `state_adjoints` accumulates the later rows of V^-1 W C on the state, and `information`
  /// accumulates those of V^-1.
  void smooth_segment(const Components& components, const PackedBatches::Batch& batch, Index first_visit,
                      Index column_count, Workspace& workspace, Adjoint& adjoint, Components& gradient) const {
    const Index state_size = state_count();
    const bool has_loading_gradient[] = {!kDynamicStates && needs_projection_[kPhi],
                                         needs_projection_[kRatio] && model_.has_groups()};
    for (Index t = std::min(batch.step_count, first_visit + kSegmentSteps) - 1; t >= first_visit; --t) {
      const Visit& visit = workspace.visits[t - first_visit];
      const Lane* row = workspace.history.data() + (t - first_visit) * 3 * column_count;
      if constexpr (kDynamicStates > 0)
        reverse_transition(visit.projected_cov, row + column_count, column_count, workspace, adjoint);

      State information_gain_product;
      Lane diagonal = kalman::update_information(state_size, visit.loading.data(), visit.gain.data(), visit.precision,
                                                 workspace.information.data(), information_gain_product.data());
      Lane loading_gradient[] = {Lane::Zero(), Lane::Zero()};
      for (Direction direction : {kPhi, kRatio}) {
        if (!has_loading_gradient[direction]) continue;
        loading_gradient[direction] =
            kalman::compute_innovation(state_size, visit.projected_cov[direction].data(),
                                       information_gain_product.data(), visit.projected_gain[direction]);
      }
      for (Index c = 0; c < column_count; ++c) {
        Lane* state_adjoint = workspace.state_adjoints.data() + c * state_size;
        const Lane smoothing_error = kalman::compute_innovation(state_size, visit.gain.data(), state_adjoint, row[c]);
        for (Direction direction : {kPhi, kRatio}) {
          if (!has_loading_gradient[direction]) continue;
          const Lane smoothed_state = row[(1 + direction) * column_count + c] +
                                      kalman::dot(state_size, visit.projected_cov[direction].data(), state_adjoint);
          loading_gradient[direction] -= smoothed_state * smoothing_error;
        }
        kalman::add_scaled(state_size, visit.loading.data(), smoothing_error, state_adjoint);
        diagonal -= smoothing_error.square();
      }

      const Lane visit_white_gradient = diagonal * visit.ratio.square();
      adjoint.white_variance_gradient += visit_white_gradient;
      if constexpr (kDynamicStates > 0) {
        adjoint.phi_gradient += compute_noise_gradient(visit.derivative, column_count, workspace);
        adjoint.transition = visit.transition;
        adjoint.derivative = visit.derivative;
      } else {
        adjoint.phi_gradient += 2 * visit.ratio * loading_gradient[kPhi];
      }
      if (!model_.has_groups()) continue;
      const Lane log_ratio_gradient =
          components.white_variance * visit_white_gradient + visit.ratio * loading_gradient[kRatio];
      for (Index lane = 0; lane < kLanes; ++lane) {
        gradient.ratios[data_.group(batch.first_step + t, lane)] += 2 * batch.weights[lane] * log_ratio_gradient[lane];
      }
    }
  }

  /// Adds the batch's totals to `gradient`, including the terms of the initial covariance of the velocity and the
  /// random effects.
  void finish_batch(const PackedBatches::Batch& batch, Index column_count, Workspace& workspace, Adjoint& adjoint,
                    Components& gradient) const {
    const Index state_size = state_count(), first_effect = process_state_count();
    if constexpr (kDynamicStates == 2) {
      State initial_cov[2];
      for (Index i = 0; i < state_size; ++i) initial_cov[kPhi][i].setConstant(i == 1), initial_cov[kRatio][i].setZero();
      std::fill_n(workspace.history.data(), 2 * column_count, Lane::Zero());
      reverse_transition(initial_cov, workspace.history.data(), column_count, workspace, adjoint);
    }
    gradient.white_variance += (batch.weights * adjoint.white_variance_gradient).sum();
    if (needs_projection_[kPhi]) gradient.phi[0] += (batch.weights * adjoint.phi_gradient).sum();
    for (Index i = first_effect; i < state_size; ++i) {
      for (Index j = i; j < state_size; ++j) {
        gradient.g(j - first_effect, i - first_effect) = gradient.g(i - first_effect, j - first_effect) +=
            (batch.weights * compute_covariance_gradient(i, j, column_count, workspace)).sum();
      }
    }
  }

  const CovarianceModel& model_;
  const serial::Structure& structure_;
  std::vector<Index> subjects_;
  PackedBatches data_;
  Index basis_count_, state_count_;
  bool position_decays_, needs_projection_[2], is_loaded_ = false;
  std::vector<Block> cached_basis_;
  Vector cached_phi_;
};

/// Returns an evaluator with a fixed state dimension if `state_count` is among the template arguments, and one with a
/// dynamic dimension otherwise.
template <int kDynamicStates, int kStates = Eigen::Dynamic, int... kOthers>
std::unique_ptr<LikelihoodEvaluator> make_sized_evaluator(const CovarianceModel& model, Index state_count,
                                                          std::vector<Index> subjects) {
  if constexpr (kStates != Eigen::Dynamic) {
    if (state_count != kStates)
      return make_sized_evaluator<kDynamicStates, kOthers...>(model, state_count, std::move(subjects));
  }
  return std::make_unique<FilterEvaluator<kDynamicStates, kStates>>(model, std::move(subjects));
}

}  // namespace

std::unique_ptr<LikelihoodEvaluator> make_filter_evaluator(const CovarianceModel& model, std::vector<Index> subjects) {
  const serial::StateSpace space = *model.structure().state_space();
  // The fixed dimensions cover up to three random effects with no process, one or two with the default five knots, and
  // up to two with one or two dynamic states.
  const auto make_evaluator = std::array{make_sized_evaluator<0, 1, 2, 3, 6, 7>, make_sized_evaluator<1, 1, 2, 3>,
                                         make_sized_evaluator<2, 2, 3, 4>}[space.dynamic_state_count];
  return make_evaluator(model, space.size() + model.effect_count(), std::move(subjects));
}

}  // namespace longcop::covariance
