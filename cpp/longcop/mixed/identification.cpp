#include "longcop/mixed/identification.hpp"

#include <cmath>

#include "longcop/math/linalg.hpp"
#include "longcop/mixed/search.hpp"
#include "longcop/runtime/exceptions.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::mixed {
namespace {

/// The number of random responses exceeds the number of parameters by this much, to avoid a chance near-singularity.
constexpr Index kExtraGradientDraws = 3;
/// A derivative whose norm over the draws is below this times sqrt(row count) is treated as rounding error.
constexpr double kGradientRoundingError = 1e-9;
/// An eigenvalue of the normalised gradients' Gram matrix below this is treated as 0.
constexpr double kMaxNullEigenvalue = 1e-13;
/// Identification is first tested on a subsample with a base number of subjects, plus a number per parameter.
constexpr Index kBaseSubsampleSize = 24, kSubsampleSizePerParameter = 4;

/// Returns the null space of the information matrix for the series `weights`. That matrix is the covariance of the
/// gradient, so the gradients for a few random responses span its range. They are computed from `likelihood` itself,
/// and therefore account for the information that the fixed effects absorb under REML.
Matrix find_gradient_null_space(Likelihood& likelihood, const Vector& weights) {
  const Design& design = likelihood.design();
  const Vector x = design.parameterization().make_generic_point();
  const double residual_sd = 1 / design.basis()(design.coefficient_count(), design.coefficient_count());
  Matrix gradients(x.size() + kExtraGradientDraws, x.size());
  Vector y = design.data().y, gradient;
  const Sample sample{y, weights};
  Rng rng(1);
  for (Index draw = 0; draw < gradients.rows(); ++draw) {
    for (Index i = 0; i < design.series_count(); ++i) {
      if (weights.size() > 0 && weights[i] == 0) continue;
      auto subject_y = y.segment(design.first_row(i), design.visit_count(i));
      fill_normal(rng, as_span(subject_y));
      subject_y = residual_sd * subject_y + design.data().y.segment(design.first_row(i), subject_y.size());
    }
    if (!likelihood.load(sample) || !std::isfinite(likelihood.compute_value(x, &gradient))) gradient.setZero(x.size());
    gradients.row(draw) = gradient;
  }

  // Each column is normalised, unless it contains only rounding error.
  const double rounding_threshold = kGradientRoundingError * std::sqrt(static_cast<double>(design.row_count()));
  Vector column_scales = gradients.colwise().norm();
  for (Index j = 0; j < x.size(); ++j) {
    if (column_scales[j] < rounding_threshold) gradients.col(j).setZero();
    column_scales[j] = column_scales[j] < rounding_threshold ? 1 : 1 / column_scales[j];
  }
  gradients = gradients * column_scales.asDiagonal();
  const auto [eigenvalues, eigenvectors] = compute_eigensystem(gradients.transpose() * gradients);
  return eigenvectors.leftCols((eigenvalues.array() < kMaxNullEigenvalue).count());
}

Matrix find_flat_directions_for_method(bool reml, Likelihood& likelihood) {
  likelihood.set_reml(reml);
  const Design& design = likelihood.design();
  const Parameterization& parameterization = design.parameterization();
  // p fixed effects can absorb at most p subjects.
  if (parameterization.size() == parameterization.serial_parameter_count() &&
      parameterization.structure().compute_min_support() > design.coefficient_count()) {
    return Matrix(parameterization.size(), 0);
  }
  // Parameters that a subsample identifies are also identified by the full sample.
  const Index subsample_size =
      kBaseSubsampleSize + kSubsampleSizePerParameter * (parameterization.size() + design.coefficient_count());
  if (design.series_count() > 2 * subsample_size) {
    if (Matrix flat_directions = find_gradient_null_space(likelihood, make_subsample_weights(design, subsample_size));
        flat_directions.cols() == 0)
      return flat_directions;
  }
  return find_gradient_null_space(likelihood, Vector());
}

}  // namespace

Matrix find_flat_directions(Likelihood& likelihood) {
  const Matrix flat_directions = find_flat_directions_for_method(true, likelihood);
  if (flat_directions.cols() == 0) return flat_directions;
  const Matrix ml_flat_directions = find_flat_directions_for_method(false, likelihood);
  if (ml_flat_directions.cols() >= flat_directions.cols()) return flat_directions;
  // Some direction is flat under REML but not under ML. Along it, V and the standard errors change, but the
  // distribution of the residuals does not.
  Index absorbed_index;
  (flat_directions.rowwise().squaredNorm() - ml_flat_directions.rowwise().squaredNorm()).maxCoeff(&absorbed_index);
  const Design& design = likelihood.design();
  throw DataError(
      format_message("The fixed effects leave no replication from which to estimate ",
                     design.covariance_model().get_parameter_name(absorbed_index),
                     ", so they would have no valid standard errors. This happens with one subject per group or "
                     "per visit, or with the id as a fixed effect."));
}

}  // namespace longcop::mixed
