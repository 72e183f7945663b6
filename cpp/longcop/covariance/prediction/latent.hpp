#pragma once

#include <optional>

#include "longcop/covariance/prediction/conditional_moments.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::covariance {

/// Draws unconditional paths of the process on a timeline. It caches the factorisation for the last phi and timeline.
class ProcessSampler {
 public:
  explicit ProcessSampler(const serial::Structure& structure)
      : structure_(structure), space_(structure.state_space()) {}

  void prepare(const Vector& phi, const Vector& timeline);
  const TransitionSequence* transitions() const { return space_ ? &transitions_ : nullptr; }
  void draw(Rng& rng, Vector& path);

 private:
  void add_noise(const serial::Transition<double>& transition, Rng& rng);

  const serial::Structure& structure_;
  std::optional<serial::StateSpace> space_;
  Vector phi_, timeline_, state_, loading_;
  TransitionSequence transitions_;
  Matrix root_;
};

/// Fills `values` with errors of variance `white_variance` + `shared_variance` and pairwise covariance
/// `shared_variance`, which may be negative.
void draw_exchangeable(double white_variance, double shared_variance, Rng& rng, VectorRef values);

/// Draws a batch of targets jointly, conditional on the subject's rows, by Matheron's rule: draw the rows and targets
/// from the prior, and add to the targets their prediction from the difference between the observed and the drawn rows.
class LatentSampler {
 public:
  explicit LatentSampler(const CovarianceModel& model)
      : model_(model), conditional_moments_(model), process_(model.structure()) {}

  void set_components(const Components& components);
  /// Fills `values` and overwrites `residuals`. Both exclude the fixed effects, and are in units of the residual
  /// standard deviation.
  void draw(const TargetBatch& batch, Vector& residuals, Rng& rng, VectorRef values);

 private:
  void draw_with_shared_error(const TargetBatch& batch, const Vector& residuals, Rng& rng, VectorRef values) const;

  const CovarianceModel& model_;
  ConditionalMoments conditional_moments_;
  ProcessSampler process_;
  Components components_;
  Matrix effects_root_;
  double shared_variance_ = 0;
  Vector normals_, effects_, path_;
};

/// Splits `targets` into one batch per subject. Throws a `DataError` if a batch is too large to draw jointly.
std::vector<TargetBatch> make_subject_batches(const CovarianceModel& model, const Targets& targets);

}  // namespace longcop::covariance
