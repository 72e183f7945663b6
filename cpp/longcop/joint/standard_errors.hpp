#pragma once

#include <optional>

#include "longcop/joint/model.hpp"

namespace longcop::joint {

/// The standard errors of linear combinations of a sandwich's coordinates.
/// @param covariance The Gram matrix of `Sandwich::effects`.
/// @param flat `Sandwich::flat`.
/// @param cluster_count The number of rows of `Sandwich::effects`.
/// @param contrasts One combination per row.
/// @return NaN for a contrast that involves a boundary, and for all if there are fewer than two clusters.
Vector compute_contrast_se(const Matrix& covariance, const Matrix& flat, Index cluster_count, const Matrix& contrasts);

/// The standard errors of Kendall's tau, by the delta method.
/// @param copula The family, rotation and df.
/// @param links The estimates of `copula::Link`.
/// @param link_se Their standard errors.
/// @return NaN where tau is at the limit of the search.
Vector compute_tau_se(const copula::Copula& copula, const Vector& links, const Vector& link_se);

/// The standard errors of a function of Kendall's tau at a fixed df, by the delta method.
/// @param copula The family, rotation and df.
/// @param measure The function, or `std::nullopt` for theta.
/// @param tau The estimates.
/// @param tau_se Their standard errors. NaN gives NaN.
Vector compute_measure_se(const copula::Copula& copula, std::optional<copula::Measure> measure, const Vector& tau,
                          const Vector& tau_se);

/// The standard errors of theta and tau, with one entry per level.
struct LevelStandardErrors {
  Vector theta, tau;
};

/// The sandwich standard errors of each level's theta and tau.
/// @param model The first stage.
/// @param fitter The second stage's fitter.
/// @param fit Its fit to `model.to_copula_sample()`.
/// @param threads The maximum number of threads.
LevelStandardErrors compute_level_se(const Model& model, const copula::Fitter& fitter, const copula::Fit& fit,
                                     int threads);

}  // namespace longcop::joint
