#pragma once

#include "longcop/joint/model.hpp"

namespace longcop::joint {

/// Applies a leverage correction to `effects`, each cluster's first-order effect on the dependence, which approximates
/// the delete-one-cluster jackknife. Without it, intervals for a level with 12 subjects have coverage below 90%.
///
/// A pair's information is approximated by its mean squared normal score, as for a correlation. A margin with a
/// regression at each visit adds a quarter of that visit's coefficient count. With A the information of a cluster and G
/// that of all clusters, deleting the cluster multiplies its effect e by (I - G^-1 A)^-1. The Neumann series is summed
/// as if e were an eigenvector, so the cost is linear in the number of pairs.
void correct_leverage(const Model& model, Matrix& effects);

}  // namespace longcop::joint
