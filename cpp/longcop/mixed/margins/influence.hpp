#pragma once

#include "longcop/mixed/margins/mixed_margin.hpp"

namespace longcop::mixed {

/// To first order, a series changes the parameters by C u, where u is the gradient of its log-likelihood and C is the
/// inverse of the observed information. A sum with gradient d then changes by u' C d, which is the derivative of that
/// log-likelihood along the single direction C d. The cost is therefore proportional to the number of sums or of
/// parameters, whichever is smaller.
///
/// The parameters are ordered as the log of the scale, beta, and the free covariance parameters.
class MixedInfluence final : public margin::Influence {
 public:
  /// `margin` is borrowed. The other arguments are as for `Margin::make_influence`.
  MixedInfluence(const MixedMargin& margin, IndexVector term_of_row, IndexVector cluster_of_series, int threads);

  void add_effects(const margin::SumDerivatives& derivatives, MatrixRef by_cluster) override;

 private:
  Index parameter_count() const { return 1 + coefficient_count_ + free_count_; }
  void compute_covariance_root();
  void differentiate_innovations();
  /// Fills `jacobian` with the derivatives of the normal scores of `row_count` rows, from row `first_row`.
  void fill_score_jacobian(Index first_row, Index row_count, Matrix& jacobian) const;
  /// The gradient d of each sum, one column each.
  Matrix compute_sum_gradients(const margin::SumDerivatives& derivatives) const;
  /// Returns each series' log-likelihood up to a constant, and stores the whitened residuals in `whitened_`.
  Vector compute_series_log_likelihoods(const Estimate& estimate);
  /// The derivative of each series' log-likelihood along `covariance_root_` times `standardized`.
  Vector differentiate_series_log_likelihoods(const Vector& standardized);

  const MixedMargin& margin_;
  const Design& design_;
  const Estimate& estimate_;
  const std::vector<Index>& free_parameters_;
  Index coefficient_count_, free_count_;
  IndexVector term_of_row_, cluster_of_series_;
  Likelihood likelihood_;
  /// A square root of C.
  Matrix covariance_root_;
  Vector log_likelihoods_, whitened_;
  /// For marginal scores only, by entry of the diagonal.
  Vector inverse_sds_;
  /// For marginal scores, the derivatives of -log(standard deviation) with respect to the free parameters, by entry of
  /// the diagonal. For innovation scores, the derivatives of the scores with respect to beta and those parameters, by
  /// row.
  Matrix derivatives_;
};

}  // namespace longcop::mixed
