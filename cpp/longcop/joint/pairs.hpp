#pragma once

#include <span>
#include <string>
#include <vector>

#include "longcop/math/types.hpp"

namespace longcop::joint {

/// The minimum number of pairs, and the minimum number of subjects per level if there are several levels. With fewer,
/// the sandwich estimate of a theta's variance is unreliable.
inline constexpr Index kMinPairs = 3, kMinSubjects = 8;
/// The limit on the number of free levels or of regression coefficients in the dependence.
inline constexpr Index kMaxCoordinates = 500;

/// The visits at which every outcome is observed, sorted into levels that each share a theta.
struct PairIndex {
  /// For each outcome, its row at each pair.
  std::vector<IndexVector> rows;
  /// The pair at which each level begins, followed by the pair count.
  IndexVector level_offsets;

  Index level_count() const { return level_offsets.size() - 1; }
  Index pair_count() const { return level_offsets[level_count()]; }

  /// Throws unless the fields are consistent, for outcomes with these numbers of rows.
  void validate(std::span<const Index> row_counts) const;
  /// Returns the entries of `row_values` at the rows of `outcome` that form the pairs.
  Vector gather_to_pairs(std::size_t outcome, const Vector& row_values) const;
  /// The inverse of `gather_to_pairs`. The other rows keep their values.
  void scatter_to_rows(std::size_t outcome, const Vector& pair_values, Vector& row_values) const;
};

/// Throws a `DataError` if there are fewer than `kMinPairs` pairs.
/// @param pair_count The number of pairs.
/// @param outcomes Names the outcomes in the message, such as "y and z".
/// @param remedy A sentence for the end of the message, or empty.
void check_pair_count(Index pair_count, const std::string& outcomes, const std::string& remedy = "");

/// Throws a `DataError` if a group of pairs with a separate parameter has fewer than `kMinSubjects` subjects.
/// @param subjects Each pair's subject, from 0.
/// @param groups Each pair's group, from 0.
/// @param group_names A condition that describes each group, such as "visit=3".
void check_subject_counts(const IndexMap& subjects, const IndexMap& groups, std::span<const std::string> group_names);

/// Throws a `DataError` if `coordinate_count` exceeds `kMaxCoordinates`. `source` names the argument that gave them.
void check_coordinate_count(Index coordinate_count, const std::string& source);

}  // namespace longcop::joint
