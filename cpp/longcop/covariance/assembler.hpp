#pragma once

#include <map>
#include <utility>
#include <vector>

#include "longcop/covariance/model.hpp"

namespace longcop::covariance {

/// Assembles dense covariance matrices. The pairs of times that occur in them are pooled, so that each evaluation calls
/// the structure once and computes each distinct pair once.
class CovarianceAssembler {
 public:
  /// The inputs of one subject's covariance matrix that do not depend on the parameters.
  struct Layout {
    Matrix effects;  // The rows are padded to a multiple of `kLanes`.
    Matrix effects_by_column;
    std::vector<Index> groups;
    Eigen::MatrixXi pair_indices;

    Index visit_count() const { return pair_indices.rows(); }
  };

  explicit CovarianceAssembler(const CovarianceModel& model) : model_(model) {}

  Layout add_series(Index subject);
  /// Evaluates the process at every pair of times. Call it after the last `add_series`, and whenever phi may have
  /// changed.
  void evaluate(const Components& components);

  /// The derivatives of the process covariance with respect to phi, with one row per pair of times.
  const Matrix& jacobian() const { return jacobian_; }

  /// Fills `covariance` with the matrix of `layout`. Its rows are padded to a multiple of `kLanes`.
  void assemble(const Layout& layout, const Components& components, Matrix& covariance);
  /// Applies the chain rule to `derivatives`, the padded and symmetric gradient with respect to one covariance matrix,
  /// and adds the result to `gradient`. It overwrites `derivatives`. The part for phi is deferred to `finish_gradient`.
  void add_gradient(const Layout& layout, const Components& components, MatrixRef derivatives, Components& gradient);
  /// Adds the gradient with respect to phi, which `add_gradient` has accumulated by pair of times.
  void finish_gradient(Components& gradient);

 private:
  static void scale_by_group(const Layout& layout, const Components& components, MatrixRef matrix);

  const CovarianceModel& model_;
  std::map<std::pair<double, double>, int> index_of_pair_;
  Vector phi_, earlier_, later_, values_, derivatives_;
  Matrix jacobian_, partial_product_;
};

/// Returns the covariance matrix of `subject`, divided by the residual variance.
Matrix assemble_dense_covariance(const CovarianceModel& model, const Components& components, Index subject);

}  // namespace longcop::covariance
