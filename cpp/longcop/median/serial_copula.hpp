#pragma once

#include <vector>

#include "longcop/covariance/parameterization.hpp"
#include "longcop/median/design.hpp"

namespace longcop::median {

/// The Gaussian copula of one group. The off-diagonal elements of its correlation matrix R are the serial structure's
/// times 1 - nugget, so the Kalman filter applies R^-1 in time linear in the row count. Vector arguments have one
/// element per slot of the design.
class SerialGaussianCopula {
 public:
  SerialGaussianCopula(const Design& design, const Group& group);

  /// Runs the part of the filter that does not depend on the scores. Returns false if R is singular.
  bool prepare(double phi, double nugget);
  /// Returns the log-density at `scores`. Unless `slot_log_densities` is null, each row's conditional term given the
  /// earlier rows is added to it.
  double log_density(const Vector& scores, Vector* slot_log_densities = nullptr);

  /// The derivatives of the log-density with respect to the correlation parameters.
  struct Gradient {
    double phi, nugget;
  };
  /// Returns the parameter derivatives, and fills the group's slots of `score_gradient`. Call `log_density` with the
  /// same `scores` first.
  Gradient compute_gradient(const Vector& scores, Vector& score_gradient);
  /// Proposes each row's element of `proposed_scores` in turn, conditionally on the current values of the other rows. A
  /// proposal is accepted if the log-density increases by more than the row's element of `thresholds`, which is then
  /// set to 1, and otherwise to 0. Call `compute_gradient` with the same `scores` first.
  void run_metropolis_sweep(const Vector& scores, const Vector& proposed_scores, Vector& thresholds) const;

 private:
  struct Visit {
    Lane decay, noise, decay_derivative, noise_derivative;
    Lane gain, precision, variance, cov;
  };
  struct SmootherState {
    Lane innovation, mean;
    /// The row's element of R^-1 z, its diagonal element of R^-1, and the negative derivative of `solution` with
    /// respect to the state predicted from the earlier rows.
    Lane solution, diagonal, prediction_sensitivity;
  };

  template <class Values>
  static auto get_lane(Values& values, Index slot) {
    return values.array().template segment<kLanes>(slot);
  }
  Index to_step(Index slot) const { return (slot - group_.first) / kLanes; }

  const Design& design_;
  const Group& group_;
  Vector phi_, white_derivative_;
  double nugget_ = kNaN, log_determinant_ = kNaN;
  std::vector<Visit> visits_;
  std::vector<SmootherState> smoother_states_;
};

/// Returns the group's correlation as covariance components, for conditioning with the covariance model.
covariance::Components make_components(const Group& group, double phi, double nugget);

}  // namespace longcop::median
