#pragma once

#include <vector>

#include "longcop/math/block.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::mcmc {

/// A normal approximation to part of a posterior.
struct GaussianComponent {
  double weight;
  Vector mean;
  Matrix root;  // The lower Cholesky factor of the covariance.
};

/// Returns the mean and covariance of `draws`, which has one draw per column. The covariance is shrunk toward root
/// root'.
GaussianComponent fit_gaussian(const Matrix& draws, const Matrix& root);

/// Fits a normal mixture to `draws` by EM, with the same shrinkage. The number of components grows with the number of
/// draws, so that the mixture can follow a curved ridge.
std::vector<GaussianComponent> fit_gaussian_mixture(const Matrix& draws, const Matrix& root);

/// A mixture of multivariate t distributions, used as the proposal of an independence sampler.
class Proposal {
 public:
  void add_component(const GaussianComponent& component, double weight, double df);

  void draw_position(Rng& rng, Vector& position) const;
  /// Returns the log-density at `position`, plus the logarithm of the total weight and without the powers of 2 pi.
  double log_density(const Vector& position) const;

 private:
  struct StudentComponent {
    GaussianComponent component;
    double df;
  };
  /// Up to `kLanes` components, one per lane. For each whitened coordinate, `terms` holds the intercept followed by the
  /// coefficients.
  struct PackedComponents {
    std::vector<Lane> terms;
    Lane df, power, log_factor;
  };
  std::vector<StudentComponent> components_;
  std::vector<PackedComponents> packed_components_;
  double total_weight_ = 0;
};

}  // namespace longcop::mcmc
