#include "longcop/joint/pairs.hpp"

#include <algorithm>

#include "longcop/panel/alignment.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::joint {

void PairIndex::validate(std::span<const Index> row_counts) const {
  if (row_counts.size() != 2)
    throw ModelError(format_message("A pair copula joins 2 outcomes, not ", row_counts.size(), "."));
  if (level_count() < 1 || level_offsets[0] != 0 || !std::ranges::is_sorted(level_offsets) || pair_count() == 0)
    throw DataError(format_message("level_offsets, of length ", level_offsets.size(),
                                   ", must ascend from 0 to a positive pair count."));
  for (std::size_t i = 0; i < row_counts.size(); ++i) {
    if (rows.size() != row_counts.size() || rows[i].size() != pair_count() || !is_in_range(rows[i], row_counts[i]))
      throw DataError(format_message("Outcome ", i, " needs a row below ", row_counts[i], " for each of the ",
                                     pair_count(), " pairs."));
  }
}

Vector PairIndex::gather_to_pairs(std::size_t outcome, const Vector& row_values) const {
  Vector pair_values(pair_count());
  for (Index pair = 0; pair < pair_values.size(); ++pair) pair_values[pair] = row_values[rows[outcome][pair]];
  return pair_values;
}

void PairIndex::scatter_to_rows(std::size_t outcome, const Vector& pair_values, Vector& row_values) const {
  for (Index pair = 0; pair < pair_values.size(); ++pair) row_values[rows[outcome][pair]] = pair_values[pair];
}

void check_pair_count(Index pair_count, const std::string& outcomes, const std::string& remedy) {
  if (pair_count >= kMinPairs) return;
  throw DataError(format_message(pair_count, " rows have both ", outcomes, ", and a copula needs at least ", kMinPairs,
                                 ".", remedy.empty() ? "" : " ", remedy));
}

void check_subject_counts(const IndexMap& subjects, const IndexMap& groups, std::span<const std::string> group_names) {
  const IndexVector counts = panel::count_subjects_by_group(subjects, groups, std::ssize(group_names));
  const auto min_count = std::ranges::min_element(counts);
  if (min_count == counts.end() || *min_count >= kMinSubjects) return;
  throw DataError(format_message("Where ", group_names[min_count - counts.begin()],
                                 ", too few pairs have both outcomes: they come from ", *min_count,
                                 " subjects, and a level's dependence needs ", kMinSubjects,
                                 ". Merge sparse levels, or use a slope or a spline."));
}

void check_coordinate_count(Index coordinate_count, const std::string& source) {
  if (coordinate_count > kMaxCoordinates)
    throw DataError(
        format_message(source, " gives ", coordinate_count, " columns; the limit is ", kMaxCoordinates, "."));
}

}  // namespace longcop::joint
