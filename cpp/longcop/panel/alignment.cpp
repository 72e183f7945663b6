#include "longcop/panel/alignment.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "longcop/panel/row_order.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::panel {
namespace {

/// One more than the maximum of all the indices. Throws if one is negative.
Index find_index_bound(std::span<const IndexVector> index_lists) {
  Index bound = 0;
  for (const IndexVector& indices : index_lists) {
    if (indices.size() == 0) continue;
    if (indices.minCoeff() < 0)
      throw DataError(format_message("Row indices and subject codes must not be negative, but the minimum is ",
                                     indices.minCoeff(), "."));
    bound = std::max(bound, indices.maxCoeff() + 1);
  }
  return bound;
}

}  // namespace

std::vector<IndexVector> align_rows(std::span<const IndexVector> source_rows) {
  if (source_rows.empty()) throw DataError("source_rows is empty; expected at least one outcome.");
  const IndexVector& reference_rows = source_rows.front();
  const Index table_size = find_index_bound(source_rows);
  std::vector<IndexVector> aligned_rows;
  for (const IndexVector& rows : source_rows) {
    if (rows.size() == reference_rows.size() && rows == reference_rows) {
      IndexVector& identity = aligned_rows.emplace_back(reference_rows.size());
      std::iota(identity.begin(), identity.end(), Index{0});
      continue;
    }
    IndexVector inverse = IndexVector::Constant(table_size, -1);
    for (Index row = 0; row < rows.size(); ++row) inverse[rows[row]] = row;
    aligned_rows.emplace_back(inverse(reference_rows));
  }
  Index common_count = 0;
  for (Index i = 0; i < reference_rows.size(); ++i) {
    if (std::ranges::any_of(aligned_rows, [i](const IndexVector& rows) { return rows[i] < 0; })) continue;
    for (IndexVector& rows : aligned_rows) rows[common_count] = rows[i];
    ++common_count;
  }
  for (IndexVector& rows : aligned_rows) rows.conservativeResize(common_count);
  return aligned_rows;
}

SubjectNumbering number_subjects(std::span<const IndexVector> codes) {
  IndexVector index_of_code = IndexVector::Constant(find_index_bound(codes), -1);
  for (const IndexVector& outcome_codes : codes) {
    for (Index code : outcome_codes) index_of_code[code] = 0;
  }
  SubjectNumbering numbering;
  for (Index& index : index_of_code) {
    if (index == 0) index = numbering.subject_count++;
  }
  for (const IndexVector& outcome_codes : codes) numbering.indices.emplace_back(index_of_code(outcome_codes));
  return numbering;
}

IndexVector count_subjects_by_group(const IndexMap& subjects, const IndexMap& groups, Index group_count) {
  if (subjects.size() != groups.size() || !is_in_range(groups, group_count))
    throw DataError(format_message("subjects has length ", subjects.size(), " and groups has length ", groups.size(),
                                   "; expected equal lengths, and groups from 0 to ", group_count - 1, "."));
  IndexVector counts = IndexVector::Zero(group_count), last_subject = IndexVector::Constant(group_count, -1);
  const RowOrder by_subject = order_rows(subjects);
  for (Index row : by_subject.rows)
    counts[groups[row]] += std::exchange(last_subject[groups[row]], subjects[row]) != subjects[row];
  return counts;
}

}  // namespace longcop::panel
