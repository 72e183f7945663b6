#pragma once

#include "longcop/joint/sandwich.hpp"

namespace longcop::joint {

/// Returns the goodness-of-fit moments, with a row for each cluster and a column for each moment.
///
/// Under the correct copula, one outcome's u and the other's conditional probability w are independent and uniform, so
/// L_j(u) L_k(w) has mean 0 for orthonormal Legendre polynomials with k > 0. The moments are those with j + k <= 4,
/// conditioning on each outcome in turn. An entry is the cluster's contribution to the moment's sum, plus its
/// first-order effect on that sum through all the estimates.
Matrix compute_gof_moments(const Model& model, Influence& influence, const copula::Fitter& fitter,
                           const copula::Fit& fit, int threads);

}  // namespace longcop::joint
