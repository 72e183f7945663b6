#pragma once

#include "longcop/optimize/minimize.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::mcmc {

/// A chain's position, and the target's value at that position.
struct State {
  Vector position;
  double value;
};

/// A posterior over unconstrained coordinates. `value` is -2 times its log-density, up to a constant. A target holds a
/// mutable workspace, so each chain needs a separate instance.
class Target : public Objective {
 public:
  /// The mean acceptance probability to which the Hamiltonian step size is adapted.
  virtual double target_acceptance() const { return 0.85; }

  /// The numbers of recorded and reported values, as defined in `Chains`.
  virtual Index recorded_value_count() const = 0;
  virtual Index reported_value_count() const = 0;
  /// Draws any marginalised parameters conditionally on `coordinates`, and writes the recorded values to `values`.
  virtual void record_draw(const Vector& coordinates, Rng& rng, VectorRef values) = 0;
  /// Updates the latent variables on which the density is conditional, and the state's `value`. Returns false if there
  /// are no latent variables.
  virtual bool update_latent(State&, Rng&) { return false; }
};

}  // namespace longcop::mcmc
