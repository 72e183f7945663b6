#include "longcop/median/serial_copula.hpp"

#include <cmath>

#include "longcop/covariance/kalman.hpp"

namespace longcop::median {

namespace kalman = covariance::kalman;

SerialGaussianCopula::SerialGaussianCopula(const Design& design, const Group& group)
    : design_(design),
      group_(group),
      phi_(Vector::Constant(1, kNaN)),
      visits_(to_step(group.end)),
      smoother_states_(visits_.size()) {
  for (Visit& visit : visits_) visit.variance.setOnes();
}

bool SerialGaussianCopula::prepare(double phi, double nugget) {
  if (phi == phi_[0] && nugget == nugget_) return std::isfinite(log_determinant_);
  phi_[0] = phi;
  nugget_ = nugget;
  serial::TransitionBlock transitions;
  for (Index start_index = group_.first; start_index < group_.end; start_index += kBlockSize) {
    group_.structure().compute_transitions(phi_, design_.gaps.segment<kBlockSize>(start_index), transitions);
    for (Index i = 0; i < kBlockSize; i += kLanes) {
      Visit& visit = visits_[to_step(start_index + i)];
      visit.decay = get_lane(transitions.transition.decay, i);
      visit.noise = get_lane(transitions.transition.noise, i);
      visit.decay_derivative = get_lane(transitions.derivative.decay, i);
      visit.noise_derivative = get_lane(transitions.derivative.noise, i);
    }
  }

  const double white_variance = group_.structure().compute_white_variance(phi_, white_derivative_.setZero(1)) + nugget;
  // R is treated as singular if an innovation variance is at most this.
  constexpr double kMinVariance = 1e-14;
  Lane min_variance = Lane::Ones();
  for (const auto [first_slot, step_count] : group_.batches) {
    Lane cov = Lane::Zero();
    for (Index slot = first_slot; slot < first_slot + kLanes * step_count; slot += kLanes) {
      Visit& visit = visits_[to_step(slot)];
      const Lane is_present = get_lane(design_.is_present, slot),
                 row_white_variance = 1 + (white_variance - 1) * is_present;
      cov = visit.decay.square() * cov + (1 - nugget) * visit.noise;
      visit.variance =
          kalman::update_covariance(1, &is_present, row_white_variance, &cov, &visit.gain, visit.precision);
      visit.cov = cov;
      min_variance = min_variance.min(visit.variance);
    }
  }
  // A product of four variances above `kMinVariance` cannot underflow, and needs one logarithm instead of four.
  Lane log_variances = Lane::Zero();
  for (std::size_t i = 0; i < visits_.size(); i += 4) {
    log_variances +=
        (visits_[i].variance * visits_[i + 1].variance * visits_[i + 2].variance * visits_[i + 3].variance).log();
  }
  log_determinant_ = min_variance.minCoeff() > kMinVariance ? log_variances.sum() : kNaN;
  return std::isfinite(log_determinant_);
}

double SerialGaussianCopula::log_density(const Vector& scores, Vector* slot_log_densities) {
  Lane quadratic_form = Lane::Zero();
  for (const auto [first_slot, step_count] : group_.batches) {
    Lane mean = Lane::Zero();
    for (Index slot = first_slot; slot < first_slot + kLanes * step_count; slot += kLanes) {
      const Visit& visit = visits_[to_step(slot)];
      SmootherState& state = smoother_states_[to_step(slot)];
      mean *= visit.decay;
      state.innovation = get_lane(scores, slot) - get_lane(design_.is_present, slot) * mean;
      state.mean = mean += visit.gain * state.innovation;
      const Lane excess = state.innovation.square() * visit.precision - get_lane(scores, slot).square();
      quadratic_form += excess;
      if (slot_log_densities) get_lane(*slot_log_densities, slot) -= (excess + visit.variance.log()) / 2;
    }
  }
  return -(log_determinant_ + quadratic_form.sum()) / 2;
}

// This is the disturbance smoother of the mixed model's Kalman filter, extended to the gradient with respect to the
// scores.
SerialGaussianCopula::Gradient SerialGaussianCopula::compute_gradient(const Vector& scores, Vector& score_gradient) {
  Lane white_gradient = Lane::Zero(), noise_gradient = Lane::Zero(), phi_gradient = Lane::Zero();
  for (const auto [first_slot, step_count] : group_.batches) {
    Lane information = Lane::Zero(), adjoint = Lane::Zero(), decay = Lane::Zero(), decay_derivative = Lane::Zero();
    for (Index slot = first_slot + kLanes * (step_count - 1); slot >= first_slot; slot -= kLanes) {
      const Visit& visit = visits_[to_step(slot)];
      SmootherState& state = smoother_states_[to_step(slot)];
      const Lane is_present = get_lane(design_.is_present, slot);
      phi_gradient += 2 * decay_derivative *
                      (information * decay * visit.cov - adjoint * (state.mean + visit.cov * decay * adjoint));
      information *= decay.square();
      adjoint *= decay;

      Lane information_gain_product;
      state.diagonal = kalman::update_information(1, &is_present, &visit.gain, visit.precision, &information,
                                                  &information_gain_product);
      state.prediction_sensitivity = state.diagonal * is_present - information_gain_product;
      state.solution = state.innovation * visit.precision - visit.gain * adjoint;
      adjoint += is_present * state.solution;
      get_lane(score_gradient, slot) = get_lane(scores, slot) - state.solution;

      white_gradient += is_present * (state.diagonal - state.solution.square());
      const Lane step_noise_gradient = information - adjoint.square();
      noise_gradient += step_noise_gradient * visit.noise;
      phi_gradient += (1 - nugget_) * step_noise_gradient * visit.noise_derivative;
      decay = visit.decay;
      decay_derivative = visit.decay_derivative;
    }
  }
  return {-(phi_gradient.sum() + white_derivative_[0] * white_gradient.sum()) / 2,
          -(white_gradient - noise_gradient).sum() / 2};
}

void SerialGaussianCopula::run_metropolis_sweep(const Vector& scores, const Vector& proposed_scores,
                                                Vector& thresholds) const {
  for (const auto [first_slot, step_count] : group_.batches) {
    Lane prediction_shift = Lane::Zero();  // The change in the predicted state due to the proposals accepted so far.
    for (Index slot = first_slot; slot < first_slot + kLanes * step_count; slot += kLanes) {
      const Visit& visit = visits_[to_step(slot)];
      const SmootherState& state = smoother_states_[to_step(slot)];
      prediction_shift *= visit.decay;
      const Lane change = get_lane(proposed_scores, slot) - get_lane(scores, slot);
      const Lane log_density_change =
          change * (get_lane(scores, slot) - state.solution + state.prediction_sensitivity * prediction_shift +
                    change * (1 - state.diagonal) / 2);
      get_lane(thresholds, slot) = (log_density_change > get_lane(thresholds, slot)).cast<double>();
      prediction_shift += visit.gain * (get_lane(thresholds, slot) * change - prediction_shift);
    }
  }
}

covariance::Components make_components(const Group& group, double phi, double nugget) {
  covariance::Components components{.g = {},
                                    .phi = Vector::Constant(group.is_correlated(), phi),
                                    .ratios = Vector::Constant(1, std::sqrt(1 - nugget))};
  Vector unused_gradient = Vector::Zero(components.phi.size());
  components.white_variance =
      (group.structure().compute_white_variance(components.phi, unused_gradient) + nugget) / (1 - nugget);
  return components;
}

}  // namespace longcop::median
