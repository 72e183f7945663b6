#pragma once

#include <vector>

#include "longcop/covariance/cholesky.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::covariance {

/// Draws from a normal distribution with a model's covariance, at a cost linear in the rows for state-space structures.
class Simulator {
 public:
  /// @param model The covariance model, which must outlive this object.
  /// @param parameters The covariance parameters.
  /// @param means Each row's mean.
  Simulator(const CovarianceModel& model, const Parameters& parameters, Vector means);

  /// Returns means + L innovations, where V = L L' and L is lower triangular in time order.
  Vector to_response(Vector innovations) const;
  Vector draw(Rng& rng) const;

 private:
  const CovarianceModel& model_;
  double residual_sd_;
  Vector means_;
  std::vector<SeriesCholesky> factors_;  // By pattern.
};

/// The symmetric square root of each series' correlation matrix. It is dense for every structure.
class CorrelationRoots {
 public:
  /// @param model The covariance model, which must outlive this object.
  /// @param parameters The covariance parameters.
  /// @throws DataError If the matrices would be too large.
  CorrelationRoots(const CovarianceModel& model, const Parameters& parameters);

  const panel::SeriesIndex& schedule() const { return model_.data().schedule; }
  /// Multiplies each series' rows of `white_noise` by its root.
  Vector correlate(const Vector& white_noise) const;
  /// Returns the submatrix of the block-diagonal root at `rows`. Throws a `DataError` unless they are in one series.
  Matrix extract_block(const IndexVector& rows) const;

 private:
  const CovarianceModel& model_;
  std::vector<Matrix> roots_;  // By pattern.
};

}  // namespace longcop::covariance
