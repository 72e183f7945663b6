#pragma once

#include <memory>
#include <string>
#include <vector>

#include "longcop/covariance/model.hpp"
#include "longcop/median/absolute_error_density.hpp"
#include "longcop/median/l1.hpp"

namespace longcop::median {

/// The model's arrays, borrowed from the caller. They are finite and sorted by subject and then by time.
struct Data {
  VectorMap y;
  /// The bounds of each response before rounding, or empty if the response is not rounded.
  VectorMap lower, upper;
  MatrixMap x;  // The design matrix of the median, including the trend's columns.
  MatrixMap w;  // The design matrix of the log scale, with no constant column.
  panel::SeriesIndex schedule;
  IndexMap groups;  // The zero-based group index of each subject.
};

struct Specification {
  /// For each group, the name of its serial structure and the suffix of its parameter names.
  std::vector<std::string> correlations, suffixes;
  bool nugget;
  /// `names` has the names of the columns of x, followed by that of y. `scale_names` has the parameter names for the
  /// columns of w.
  std::vector<std::string> names, scale_names;
  /// Whether to use the exact model, whose error density is discontinuous at 0, and is a step function if it is a
  /// mixture.
  bool exact;
  /// Whether the model has outlying subjects, whose errors have a larger scale.
  bool outliers;
  /// The number of atoms or partition intervals of the Dirichlet process. If it is 1, the absolute error has the base
  /// density f0.
  Index component_count;
  double alpha;
  BaseMeasure base_measure;
};

/// The index of each parameter in the parameter vector. Parameters on the response's scale are in multiples of
/// `Design::unit`.
struct Layout {
  Index coefficient_count, scale_count, group_count, weight_count, atom_count;

  /// Whether the errors follow the smooth mixture over partition intervals.
  bool has_partition() const { return weight_count > 1 && atom_count == 0; }

  Index scales() const { return coefficient_count; }
  Index log_sigma(Index group) const { return scales() + scale_count + 5 * group; }
  Index log_gamma(Index group) const { return log_sigma(group) + 1; }
  Index phi(Index group) const { return log_sigma(group) + 2; }
  Index nugget(Index group) const { return log_sigma(group) + 3; }
  Index log_transform(Index group) const { return log_sigma(group) + 4; }
  Index smoothing_width() const { return log_sigma(group_count); }
  Index log_tail_parameter() const { return smoothing_width() + 1; }
  /// The proportion of outlying subjects, and the logarithm of the ratio of their scale to that of the others.
  Index outlier_fraction() const { return smoothing_width() + 2; }
  Index log_outlier_scale() const { return smoothing_width() + 3; }
  Index weights() const { return smoothing_width() + 4; }
  Index atoms() const { return weights() + weight_count; }
  Index size() const { return atoms() + atom_count; }
};

/// Subjects that have the same skewness, scale and correlation parameters.
struct Group {
  /// Up to `kLanes` subjects, one per lane. Their visits t occupy the `kLanes` slots from `first + kLanes * t`.
  struct Batch {
    Index first, step_count;
  };

  std::vector<Index> subjects;
  std::vector<Batch> batches;
  /// The group's range of slots. Both bounds are multiples of `kBlockSize`.
  Index first = 0, end = 0;

  /// The correlation of the errors' normal scores, which is a serial structure with no random effects.
  std::unique_ptr<covariance::CovarianceModel> covariance_model;
  /// The arrays that `covariance_model` borrows.
  Vector time;
  IndexVector offsets;

  const serial::Structure& structure() const { return covariance_model->structure(); }
  bool is_correlated() const { return covariance_model->parameterization().serial_parameter_count() > 0; }
  bool has_nugget() const { return covariance_model->parameterization().has_nugget(); }
};

/// The data and structure of a median model that do not depend on the parameters.
///
/// Rows are arranged in slots, so that both the row-wise terms and the Kalman filter across subjects vectorise. `y` is
/// the L1 fit's residual divided by the robust scale `unit`. The columns of `x` are orthonormal and those of `w` are
/// standardised. All values of an empty slot are 0.
class Design {
 public:
  Design(const Data& data, const Specification& specification);

  Index row_count() const { return data.y.size(); }
  Index slot_count() const { return is_present.size(); }
  std::span<const std::string> coefficient_names() const { return std::span(specification.names).first(data.x.cols()); }
  bool is_rounded() const { return data.lower.size() > 0; }
  /// Returns the matrix that maps coefficients of `x` to the difference between beta and the L1 estimate.
  Matrix to_beta() const { return unit * basis.topLeftCorner(layout.coefficient_count, layout.coefficient_count); }
  Matrix standardize_scale_columns(const MatrixView& columns) const;

  Data data;
  Specification specification;
  /// The result of `compute_fixed_basis`.
  Matrix basis;
  L1Fit l1;
  double unit;
  Vector scale_centres, scale_sds;
  Layout layout;
  AbsoluteErrorDensity base_density;

  std::vector<Group> groups;
  std::vector<Index> slot_of_row;
  /// The index of each subject within its group.
  std::vector<Index> index_in_group;
  Vector is_present, gaps, y, lower, width;
  Matrix x, w;

 private:
  void build_covariance_model(Index group_index, Group& group) const;
  void assign_slots(Group& group, Index first_slot);
  void fill_slots();
};

}  // namespace longcop::median
