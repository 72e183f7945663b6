#pragma once

#include <type_traits>

#include "longcop/covariance/serial/structure.hpp"

/// The steps of the Kalman filter at one visit, for one subject (T = double) or for one subject per SIMD lane.
///
/// The state consists of the serial process's states, if any, followed by the random effects. With the effects in the
/// state, the filter factors V itself, so the errors' covariance need not be invertible. A row observes `loading'
/// state` plus white noise. `cov` is the state's covariance, a square matrix with `state_count` rows.
namespace longcop::covariance::kalman {

template <class T>
T make_zero() {
  if constexpr (std::is_floating_point_v<T>) {
    return 0;
  } else {
    return T::Zero();
  }
}

/// Returns the variance of process state `i` at the origin. The position starts at 0, and a velocity or a basis weight
/// is standard normal.
constexpr double get_initial_variance(Index dynamic_state_count, Index i) {
  return dynamic_state_count > 0 && i == 0 ? 0 : 1;
}

/// Applies `select` to each field of `block` that a process with `dynamic_state_count` dynamic states uses.
template <class T, class Select>
EIGEN_ALWAYS_INLINE serial::Transition<T> select_fields(Index dynamic_state_count,
                                                        const serial::Transition<Block>& block, const Select& select) {
  if (dynamic_state_count == 1)
    return {select(block.decay), select(block.noise), make_zero<T>(), make_zero<T>(), make_zero<T>(), make_zero<T>()};
  return {select(block.decay),          select(block.noise),          select(block.drift),
          select(block.position_decay), select(block.position_noise), select(block.cross_noise)};
}

/// Multiplies `state`, whose entries are `stride` apart, by the transition matrix F.
template <class T>
EIGEN_ALWAYS_INLINE void predict_state(Index dynamic_state_count, const serial::Transition<T>& transition, T* state,
                                       Index stride = 1) {
  if (dynamic_state_count == 2) state[0] = transition.position_decay * state[0] + transition.drift * state[stride];
  if (dynamic_state_count > 0) state[(dynamic_state_count - 1) * stride] *= transition.decay;
}

/// Multiplies `adjoint`, whose entries are `stride` apart, by the transpose of the transition matrix F.
template <class T>
EIGEN_ALWAYS_INLINE void apply_transpose(Index dynamic_state_count, const serial::Transition<T>& transition, T* adjoint,
                                         Index stride = 1) {
  if (dynamic_state_count > 0) adjoint[(dynamic_state_count - 1) * stride] *= transition.decay;
  if (dynamic_state_count < 2) return;
  adjoint[stride] += transition.drift * adjoint[0];
  adjoint[0] *= transition.position_decay;
}

/// Applies the linear map `apply(entries, stride)` to the rows and columns of the symmetric `matrix`. The map must
/// change only the dynamic states.
template <class T, class Apply>
EIGEN_ALWAYS_INLINE void apply_congruence(Index dynamic_state_count, Index state_count, T* matrix, const Apply& apply) {
  for (Index i = 0; i < state_count; ++i) apply(matrix + i, state_count);
  for (Index i = 0; i < dynamic_state_count; ++i) {
    apply(matrix + i * state_count, 1);
    for (Index j = dynamic_state_count; j < state_count; ++j) matrix[j * state_count + i] = matrix[i * state_count + j];
  }
}

template <class T>
EIGEN_ALWAYS_INLINE void predict_covariance(Index dynamic_state_count, Index state_count,
                                            const serial::Transition<T>& transition, T* cov) {
  apply_congruence(dynamic_state_count, state_count, cov,
                   [&](T* entries, Index stride) { predict_state(dynamic_state_count, transition, entries, stride); });
  cov[(dynamic_state_count - 1) * (state_count + 1)] += transition.noise;
  if (dynamic_state_count == 1) return;
  cov[0] += transition.position_noise;
  cov[state_count] = cov[1] += transition.cross_noise;
}

template <class T>
EIGEN_ALWAYS_INLINE void propagate_information(Index dynamic_state_count, Index state_count,
                                               const serial::Transition<T>& transition, T* information) {
  apply_congruence(dynamic_state_count, state_count, information, [&](T* entries, Index stride) {
    apply_transpose(dynamic_state_count, transition, entries, stride);
  });
}

template <class T>
EIGEN_ALWAYS_INLINE T dot(Index state_count, const T* a, const T* b) {
  T sum = state_count > 0 ? T(a[0] * b[0]) : make_zero<T>();
  for (Index i = 1; i < state_count; ++i) sum += a[i] * b[i];
  return sum;
}

/// Sets `product` to `matrix` times `vector`, and returns `offset` + vector' product.
template <class T>
EIGEN_ALWAYS_INLINE T compute_quadratic_form(Index state_count, const T* vector, const T* matrix, T* product,
                                             const T& offset) {
  for (Index i = 0; i < state_count; ++i) product[i] = dot(state_count, matrix + i * state_count, vector);
  return offset + dot(state_count, vector, product);
}

/// Conditions `cov` on the row, and fills `gain` and `precision`. Returns the row's variance given the earlier rows.
template <class T>
EIGEN_ALWAYS_INLINE T update_covariance(Index state_count, const T* loading, const T& white_variance, T* cov, T* gain,
                                        T& precision) {
  const T variance = compute_quadratic_form(state_count, loading, cov, gain, white_variance);
  precision = 1 / variance;
  for (Index i = 0; i < state_count; ++i) {
    const T scaled_gain = gain[i] * precision;
    for (Index j = i; j < state_count; ++j)
      cov[j * state_count + i] = cov[i * state_count + j] -= scaled_gain * gain[j];
    gain[i] = scaled_gain;
  }
  return variance;
}

/// Returns the prediction error `value` - loading' mean.
template <class T>
EIGEN_ALWAYS_INLINE T compute_innovation(Index state_count, const T* loading, const T* mean, T value) {
  for (Index i = 0; i < state_count; ++i) value -= loading[i] * mean[i];
  return value;
}

template <class T>
EIGEN_ALWAYS_INLINE void add_scaled(Index state_count, const T* direction, const T& coefficient, T* state) {
  for (Index i = 0; i < state_count; ++i) state[i] += direction[i] * coefficient;
}

/// Performs the smoother's backward step over one row: adds the row to `information`, which accumulates the later rows
/// of V^-1 on the state. Returns the row's diagonal entry of V^-1, and sets `information_gain_product` to the previous
/// `information` times `gain`.
template <class T>
EIGEN_ALWAYS_INLINE T update_information(Index state_count, const T* loading, const T* gain, const T& precision,
                                         T* information, T* information_gain_product) {
  const T diagonal = compute_quadratic_form(state_count, gain, information, information_gain_product, precision);
  for (Index i = 0; i < state_count; ++i) {
    const T row_factor = diagonal * loading[i] - information_gain_product[i];
    for (Index j = i; j < state_count; ++j) {
      information[j * state_count + i] = information[i * state_count + j] +=
          row_factor * loading[j] - loading[i] * information_gain_product[j];
    }
  }
  return diagonal;
}

}  // namespace longcop::covariance::kalman
