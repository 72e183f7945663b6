#pragma once

#include "longcop/median/likelihood.hpp"
#include "longcop/median/parameter_transform.hpp"

namespace longcop::median {

/// One state of the exact model, with Metropolis updates that target the prior times the likelihood raised to `power`.
class Replica {
 public:
  /// Starts from a random point near `ParameterTransform::start`.
  Replica(const Design& design, const ParameterTransform& transform, Rng& rng);

  const Vector& coordinates() const { return position_; }
  const Vector& parameters() const { return parameters_; }
  double log_likelihood() const { return log_likelihood_; }

  /// Proposes the coordinates `proposed_position`, and returns the acceptance probability. `log_ratio` is the logarithm
  /// of the reverse proposal density over the forward one.
  double update_coordinates(const Vector& proposed_position, double log_ratio, double power, Rng& rng);
  void update_mixture(double power, Rng& rng);
  void update_responses(double power, Rng& rng);

 private:
  void update_atom(double power, Rng& rng);
  void update_weight(double power, Rng& rng);
  void redraw_stick(double power, Rng& rng);
  /// The next two updates leave the likelihood unchanged.
  void swap_labels(Rng& rng);
  void rescale_atoms(double power, Rng& rng);

  /// Applies the Metropolis test to `proposal_`, and returns whether it is accepted. `log_ratio` is the log acceptance
  /// ratio without the likelihood term.
  bool accept_or_reject(double log_ratio, double power, Rng& rng, double* acceptance_probability = nullptr);
  double compute_log_weight_prior(const Vector& parameters) const;
  auto atoms(Vector& parameters) const { return parameters.tail(layout_.atom_count); }
  auto weights(Vector& parameters) const { return parameters.segment(layout_.weights(), layout_.weight_count); }

  const Design& design_;
  const Layout& layout_;
  ParameterTransform transform_;
  Likelihood likelihood_;
  Vector position_, parameters_, proposal_;
  double log_prior_, log_likelihood_;
};

}  // namespace longcop::median
