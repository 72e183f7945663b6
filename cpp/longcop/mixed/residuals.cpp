#include "longcop/mixed/residuals.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/covariance/cholesky.hpp"

namespace longcop::mixed {

Vector compute_marginal_means(const Design& design, const Estimate& estimate) {
  return design.data().x * estimate.beta;
}

Vector compute_marginal_scores(const Design& design, const covariance::VarianceDiagonal& diagonal, const VectorView& y,
                               const Estimate& estimate) {
  const Vector inverse_sds = diagonal.compute_variances(estimate).cwiseSqrt().cwiseInverse();
  Vector scores = y;
  scores.noalias() -= design.data().x * estimate.beta;
  for (Index row = 0; row < scores.size(); ++row) scores[row] *= inverse_sds[diagonal.entry_of_row()[row]];
  return scores;
}

Vector compute_innovation_scores(Likelihood& likelihood, const VectorView& y, const Estimate& estimate) {
  const Design& design = likelihood.design();
  const Components components = design.parameterization().to_components(estimate.x);
  Vector values = y / std::sqrt(estimate.scale);
  values.noalias() -= design.data().x * (estimate.beta / std::sqrt(estimate.scale));
  likelihood.whiten(components, values);
  adjust_for_ties(design.covariance_model(), components, values);
  return values;
}

Vector compute_innovations(const Design& design, const Estimate& estimate, int threads) {
  Likelihood likelihood(design, false, threads);

  return compute_innovation_scores(likelihood, design.data().y, estimate);
}

}  // namespace longcop::mixed
