#pragma once

#include <span>
#include <string>
#include <vector>

#include "longcop/covariance/parameterization.hpp"
#include "longcop/panel/grouping_factor.hpp"
#include "longcop/panel/series_index.hpp"

namespace longcop::covariance {

inline constexpr Index kMaxEffects = 20, kMaxVarianceGroups = 100;
/// The limit on the rows of a series, for structures that factor its whole covariance matrix.
inline constexpr Index kMaxDenseVisits = 1000;

/// Finite arrays, sorted by series and then by time, and borrowed from the caller.
struct Data {
  /// The random-effects design matrix. It may have no columns.
  MatrixMap z;
  /// Its times may be empty if the structure uses none.
  panel::SeriesIndex schedule;
  /// Each row's zero-based group in the variance function, or empty if there are no groups.
  IndexMap groups{nullptr, 0};
};

struct Specification {
  /// The name of the serial structure.
  std::string serial = "independent";
  serial::Options options = {};
  bool nugget = false;
  /// The size of each random term, in the order of z's columns.
  std::vector<Index> blocks = {};
  /// The names of z's columns.
  std::vector<std::string> effect_names = {};
  /// The name of each group in the variance function, if there are any.
  std::vector<std::string> levels = {};
};

/// Consecutive columns of z whose effects are correlated, and are drawn independently for each level of `factor`.
struct RandomTerm {
  Index first_column, column_count;
  /// This is always the identity, because the patterns and the evaluators require that no two series share an effect.
  panel::GroupingFactor factor;
};

/// Series whose times, rows of z and groups are equal, and which therefore share a covariance matrix.
using Pattern = std::span<const Index>;

/// Checks the conditions on a serial structure that do not depend on the data.
/// @param name The structure's name.
/// @param has_time Whether the rows have times.
/// @param has_nugget Whether white noise is added to the process.
/// @throws ModelError If the name is unknown, or the structure needs times or takes no nugget.
void check_structure(const std::string& name, bool has_time, bool has_nugget);

/// The block-diagonal covariance V = Z G Z' + D (S + nugget I) D of a panel's rows, with no response and no mean.
/// G comes from the random terms, S from the serial structure and D from the variance function.
///
/// It is immutable and may be shared between threads. Each operation is a class that borrows it and owns a workspace:
/// `CrossProductAccumulator` accumulates and whitens, `Simulator` draws, and `ConditionalMoments` conditions.
///
/// G is parameterised for z times `effect_basis()`, whose columns are orthogonal within each term.
class CovarianceModel {
 public:
  /// @param data The arrays, which must outlive the model.
  /// @param specification The terms and the structure.
  /// @throws DataError If the shapes disagree, a limit is exceeded, or the times do not suit the structure.
  /// @throws ModelError As for `check_structure`.
  CovarianceModel(const Data& data, const Specification& specification);

  const Data& data() const { return data_; }
  const Specification& specification() const { return specification_; }
  const std::vector<RandomTerm>& random_terms() const { return random_terms_; }
  const serial::Structure& structure() const { return parameterization_.structure(); }
  const VarianceFunction& variance_function() const { return parameterization_.variance_function(); }
  const Parameterization& parameterization() const { return parameterization_; }
  std::span<const std::string> effect_names() const { return specification_.effect_names; }
  std::string get_parameter_name(Index i) const { return parameterization_.get_parameter_name(i, effect_names()); }

  Index row_count() const { return data_.z.rows(); }
  Index series_count() const { return data_.schedule.series_count(); }
  Index effect_count() const { return data_.z.cols(); }
  bool has_groups() const { return data_.groups.size() > 0; }
  Index first_row(Index series) const { return data_.schedule.offsets[series]; }
  Index visit_count(Index series) const { return data_.schedule.visit_count(series); }
  bool uses_time() const { return uses_time_; }
  /// Returns the times of `series`, or zeros if the structure does not use time.
  Vector get_times(Index series) const;
  double time(Index row) const { return uses_time_ ? data_.schedule.time[row] : 0; }
  Index group(Index row) const { return has_groups() ? data_.groups[row] : 0; }

  /// The upper-triangular matrix that orthogonalises the columns of z within each term.
  const Matrix& effect_basis() const { return effect_basis_; }
  /// Returns the rows of z for `series`, times `effect_basis()`.
  Matrix get_effects(Index series) const;
  /// Returns G for the original columns of z, relative to the residual variance.
  Matrix compute_effects_covariance(const Components& components) const;

  Index pattern_count() const { return std::ssize(pattern_offsets_) - 1; }
  Pattern pattern(Index i) const {
    return {by_pattern_.data() + pattern_offsets_[i], by_pattern_.data() + pattern_offsets_[i + 1]};
  }
  /// Every series, sorted by pattern.
  Pattern by_pattern() const { return by_pattern_; }
  Index pattern_index(Index series) const { return pattern_indices_[series]; }

 private:
  void find_patterns();

  Data data_;
  Specification specification_;
  bool uses_time_;
  Parameterization parameterization_;
  Matrix effect_basis_;
  std::vector<RandomTerm> random_terms_;
  std::vector<Index> pattern_indices_, by_pattern_, pattern_offsets_;
};

}  // namespace longcop::covariance
