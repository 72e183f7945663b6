#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "longcop/covariance/model.hpp"

namespace longcop::mixed {

using covariance::Components, covariance::Parameterization, covariance::CovarianceModel;

/// Finite arrays in the covariance model's row order, borrowed from the caller.
struct Data {
  VectorMap y;
  /// The fixed-effects design matrix.
  MatrixMap x;
  /// Each series' cluster, from 0. If empty, each series is a cluster.
  IndexMap clusters{nullptr, 0};
};

/// A linear mixed model and its data, which do not depend on the parameters or on the resample.
///
/// The likelihood is computed from [x y] times `basis()`, whose columns are orthogonal.
class Design {
 public:
  /// @param covariance_model The covariance of the rows. Designs for several responses may share it.
  /// @param data The arrays, which must outlive the design.
  /// @param names The names of x's columns and then of y.
  /// @throws DataError If the shapes disagree, and as for `compute_fixed_basis`.
  Design(std::shared_ptr<const CovarianceModel> covariance_model, const Data& data, std::vector<std::string> names);

  const Data& data() const { return data_; }
  const CovarianceModel& covariance_model() const { return *covariance_model_; }
  const Parameterization& parameterization() const { return covariance_model_->parameterization(); }
  const panel::SeriesIndex& schedule() const { return covariance_model_->data().schedule; }
  /// The independent units of the sandwich estimator and of the bootstrap.
  const panel::GroupingFactor& clusters() const { return clusters_; }
  std::span<const std::string> coefficient_names() const { return std::span(names_).first(coefficient_count()); }
  /// The upper-triangular matrix that orthogonalises the columns of [x y].
  const Matrix& basis() const { return basis_; }

  Index row_count() const { return data_.y.size(); }
  Index series_count() const { return schedule().series_count(); }
  Index coefficient_count() const { return data_.x.cols(); }
  Index column_count() const { return coefficient_count() + 1; }
  Index first_row(Index series) const { return schedule().offsets[series]; }
  Index visit_count(Index series) const { return schedule().visit_count(series); }

 private:
  std::shared_ptr<const CovarianceModel> covariance_model_;
  Data data_;
  std::vector<std::string> names_;
  panel::GroupingFactor clusters_;
  Matrix basis_;
};

}  // namespace longcop::mixed
