#pragma once

#include "longcop/joint/influence.hpp"

namespace longcop::joint {

/// Godambe's sandwich for the two-stage estimate. Its coordinates are the model's, and then 1 / df if that is
/// estimated.
struct Sandwich {
  /// Each cluster's effect on the estimate, directly and through the margins. The covariance is its Gram
  /// matrix.
  Matrix effects;
  /// Columns that span the directions in which the estimate is on a boundary. Those directions are treated as fixed.
  Matrix flat;
  /// The effective number of parameters: tr(H^-1 J), plus 1 for each column of `flat`.
  double effective_parameters;
};

/// Returns the sandwich with first-order effects, without the leverage correction.
Sandwich compute_uncorrected_sandwich(const Model& model, Influence& influence, const copula::Fitter& fitter,
                                      const copula::Fit& fit, int threads);
/// Returns the sandwich after `correct_leverage`.
Sandwich compute_sandwich(const Model& model, Influence& influence, const copula::Fitter& fitter,
                          const copula::Fit& fit, int threads);

/// The finite-difference steps in a normal score and in 1 / df.
inline constexpr double kScoreStep = 1e-4, kInverseDfStep = 5e-4;

/// Returns each level's link. Minus infinity is replaced by a finite value that gives the same theta.
Vector compute_level_links(const Model& model, const copula::Copula& copula, const copula::Fit& fit);

/// Converts `link_derivatives`, the derivatives of a sum with respect to each pair's link, to its gradient with respect
/// to the model's coordinates.
Vector sum_by_coordinate(const Model& model, const VectorView& link_derivatives);

}  // namespace longcop::joint
