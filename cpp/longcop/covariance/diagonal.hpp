#pragma once

#include "longcop/covariance/model.hpp"

namespace longcop::covariance {

/// The diagonal of V. Subjects with the same pattern share it, so it is computed for the rows of one subject per
/// pattern. Those rows are called entries.
class VarianceDiagonal {
 public:
  explicit VarianceDiagonal(const CovarianceModel& model);

  const IndexVector& entry_of_row() const { return entry_of_row_; }
  Vector expand_to_rows(const Vector& entries) const { return entries(entry_of_row_); }

  /// Returns the variance of each entry, excluding the random effects.
  Vector compute_error_variances(const Parameters& parameters) const;
  /// Returns the variance of each entry, including the random effects.
  Vector compute_variances(const Parameters& parameters) const;
  /// Returns the derivatives of `compute_variances`, with one column for each covariance parameter in `indices`.
  Matrix differentiate(const Parameters& parameters, const std::vector<Index>& indices) const;

 private:
  void add_effects(const Matrix& g, VectorRef variances) const;
  Vector expand_to_entries(const Vector& by_group) const;

  const CovarianceModel& model_;
  IndexVector entry_of_row_, groups_;
  Vector times_;
  Matrix effects_;
};

/// Returns each row's error variance, which is the diagonal of V without the random effects.
Vector compute_error_variances(const CovarianceModel& model, const Parameters& parameters);

/// Returns each row's standard deviation, which is the square root of the diagonal of V.
Vector compute_marginal_sds(const CovarianceModel& model, const Parameters& parameters);

/// Returns the entries of V for pairs of distinct rows of one series. `earlier[i]` must precede `later[i]`.
Vector compute_pair_covariances(const CovarianceModel& model, const Parameters& parameters, const IndexMap& earlier,
                                const IndexMap& later);

}  // namespace longcop::covariance
