#pragma once

#include <span>
#include <vector>

#include "longcop/math/types.hpp"

namespace longcop::panel {

/// Finds the rows of a table at which every outcome is observed.
/// @param source_rows For each outcome, the table row of each of its sorted rows.
/// @return For each outcome, its sorted row at each common row. They are in the first outcome's order.
/// @throws DataError If there is no outcome, or a row is negative.
std::vector<IndexVector> align_rows(std::span<const IndexVector> source_rows);

struct SubjectNumbering {
  /// For each outcome, the subject index of each of its series.
  std::vector<IndexVector> indices;
  Index subject_count = 0;
};

/// Numbers from 0, in order of their codes, the subjects that have any outcome.
/// @param codes For each outcome, the nonnegative subject code of each of its series.
SubjectNumbering number_subjects(std::span<const IndexVector> codes);

/// Counts the distinct subjects in each group.
/// @param subjects Each row's subject, from 0.
/// @param groups Each row's group, from 0 to `group_count` - 1.
/// @param group_count The length of the result.
IndexVector count_subjects_by_group(const IndexMap& subjects, const IndexMap& groups, Index group_count);

}  // namespace longcop::panel
