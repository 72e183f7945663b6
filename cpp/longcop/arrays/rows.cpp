#include "longcop/arrays/rows.hpp"

#include <algorithm>

#include "longcop/panel/limits.hpp"

namespace longcop::arrays {

LabelCodes::LabelCodes(Labels labels) : codes(std::ssize(labels)) {
  // Equal labels are usually adjacent, so only the first label of each run is sorted and looked up.
  std::ranges::unique_copy(labels, std::back_inserter(levels));
  const bool is_ascending = std::ranges::is_sorted(levels);
  if (!is_ascending) {
    std::ranges::sort(levels);
    levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
  }
  for (Index row = 0, code = -1; row < codes.size(); codes[row++] = code) {
    if (row > 0 && labels[row] == labels[row - 1]) continue;
    code = is_ascending ? code + 1 : std::ranges::lower_bound(levels, labels[row]) - levels.begin();
  }
}

SortedRows::SortedRows(const IndexVector& subjects, Numbers times, Numbers response)
    : input_row_count(subjects.size()) {
  check_length("y", std::ssize(response));
  if (!times.empty()) check_length("time", std::ssize(times));
  IndexVector row_subjects(input_row_count);
  for (Index row = 0; row < input_row_count; ++row) {
    row_subjects[row] = std::isnan(response[row]) ? -1 : subjects[row];
    if (row_subjects[row] >= 0 && !times.empty() && !std::isfinite(times[row]))
      throw make_row_error(row, "time must be finite, but is ", times[row], ".");
  }
  auto row_order = panel::order_rows({row_subjects.data(), input_row_count}, {times.data(), std::ssize(times)});
  order = std::move(row_order.rows), offsets = std::move(row_order.offsets);
  if (order.size() == 0) throw DataError("No row has a value of y.");
  y = gather_rows("y", Table::by_columns(response, 1));
  if (!times.empty()) time = gather_rows("time", Table::by_columns(times, 1));
}

void SortedRows::check_length(const char* name, Index length) const {
  if (length != input_row_count)
    throw DataError(format_message(name, " has ", length, " rows, but subject has ", input_row_count, "."));
}

Matrix SortedRows::gather_rows(const char* name, const Table& table) const {
  if (table.columns != 0) check_length(name, table.rows);
  if (table.columns < 0 || table.columns > panel::kMaxColumns || table.columns * table.rows > panel::kMaxCells) {
    throw DataError(format_message(name, " has ", table.columns, " columns of ", table.rows, " rows; the limits are ",
                                   panel::kMaxColumns, " columns and ", panel::kMaxCells, " cells."));
  }
  // The rows are copied in chunks, so that a row-major table stays in the cache across columns.
  constexpr Index kChunkSize = 512;
  Matrix gathered_values(order.size(), table.columns);
  for (Index chunk_start = 0; chunk_start < order.size(); chunk_start += kChunkSize) {
    const Index end = std::min(chunk_start + kChunkSize, order.size());
    for (Index j = 0; j < table.columns; ++j) {
      for (Index i = chunk_start; i < end; ++i) {
        gathered_values(i, j) = table.data[order[i] * table.row_stride + j * table.column_stride];
        if (std::isfinite(gathered_values(i, j))) continue;
        throw make_row_error(order[i], name, " must be finite, but contains ", gathered_values(i, j), ".");
      }
    }
  }
  return gathered_values;
}

LabelCodes SortedRows::gather_rows(const char* name, Labels labels) const {
  if (labels.empty()) return LabelCodes(labels);
  check_length(name, std::ssize(labels));
  std::vector<std::int64_t> gathered_values(order.size());
  std::ranges::transform(order, gathered_values.begin(), [&](Index row) { return labels[row]; });
  return LabelCodes(gathered_values);
}

std::vector<std::string> make_numbered_names(const char* prefix, Index name_count) {
  std::vector<std::string> names;
  for (Index i = 0; i < name_count; ++i) names.push_back(prefix + std::to_string(i));
  return names;
}

}  // namespace longcop::arrays
