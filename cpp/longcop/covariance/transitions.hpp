#pragma once

#include <vector>

#include "longcop/covariance/kalman.hpp"
#include "longcop/covariance/parameterization.hpp"

namespace longcop::covariance {

/// A structure's state-space form at one subject's ascending times. In the state, the random effects follow the
/// process's states.
class TransitionSequence {
 public:
  TransitionSequence() = default;
  TransitionSequence(const serial::Structure& structure, const Vector& phi, const VectorView& times);

  Index dynamic_state_count() const { return space_.dynamic_state_count; }
  Index size() const { return space_.size(); }
  /// Returns the state's covariance at the origin, given the random effects' covariance `g`.
  Matrix make_initial_covariance(const Matrix& g) const;
  /// Returns the transition into visit `t`. It exists only if the process has dynamic states.
  const serial::Transition<double>& transition(Index t) const { return transitions_[t]; }

  void predict_state(Index t, double* state) const {
    if (dynamic_state_count()) kalman::predict_state(dynamic_state_count(), transitions_[t], state);
  }
  void predict_covariance(Index t, Matrix& cov) const {
    if (dynamic_state_count())
      kalman::predict_covariance(dynamic_state_count(), cov.rows(), transitions_[t], cov.data());
  }

  /// Fills the process's entries of `loading` for visit `t`, whose error has the standard deviation ratio `ratio`.
  void fill_loading(Index t, double ratio, double* loading) const {
    for (Index i = 0; i < size(); ++i) loading[i] = ratio * (dynamic_state_count() ? i == 0 : basis_(t, i));
  }

 private:
  serial::StateSpace space_;
  std::vector<serial::Transition<double>> transitions_;
  Matrix basis_;
};

}  // namespace longcop::covariance
