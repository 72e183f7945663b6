#pragma once

#include <vector>

#include "longcop/mcmc/target.hpp"

namespace longcop::mcmc {

/// The No-U-Turn sampler, with multinomial sampling of the trajectory's points (Betancourt 2017).
class Nuts {
 public:
  struct TransitionResult {
    /// The mean Metropolis acceptance probability over the trajectory's points.
    double acceptance;
    bool divergent;
  };

  explicit Nuts(Target& target) : target_(target) {}

  /// Updates `state` by one transition. `root` is the lower Cholesky factor of an estimate of the posterior covariance.
  TransitionResult run_transition(State& state, const Matrix& root, double step_size, Rng& rng);
  /// The gradient of the target's value at the end of the last transition.
  const Vector& gradient() const { return trajectory_.gradient; }

  /// Discards the cached gradient. Call this when the target density changes.
  void invalidate_cache() { cached_position_.resize(0); }

 private:
  /// A trajectory is doubled at most this many times.
  static constexpr int kMaxDepth = 8;

  /// `momentum` and `force` are in the coordinates that `root` whitens.
  struct PhasePoint {
    State state;
    Vector gradient, momentum, force;
  };
  struct Tree {
    State selected;
    Vector gradient;
    Vector first_momentum, last_momentum, momentum_sum;
    double log_weight;
  };

  void take_leapfrog_step(PhasePoint& endpoint, double step_size);
  /// Fills `tree` with 2^depth leapfrog steps from `endpoint`. Returns false, and `tree` must be discarded, if it
  /// diverges or makes a U-turn.
  bool build_tree(int depth, PhasePoint& endpoint, double step_size, Tree& tree, Rng& rng);
  /// Appends `subtree` to `tree`, and adopts its selected point with probability `selection_probability`. Returns false
  /// if the merged tree makes a U-turn.
  static bool merge_trees(Tree& tree, Tree& subtree, double selection_probability, Rng& rng);

  Target& target_;
  const Matrix* root_ = nullptr;
  PhasePoint endpoints_[2];
  Tree trajectory_, subtrees_[kMaxDepth + 1];
  Vector cached_position_;
  double initial_energy_ = 0, acceptance_sum_ = 0, step_count_ = 0;
  bool is_divergent_ = false;
};

}  // namespace longcop::mcmc
