#pragma once

#include "longcop/arrays/inputs.hpp"
#include "longcop/panel/row_order.hpp"
#include "longcop/panel/series_index.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::arrays {

/// Returns an exception whose message and `row` field both give `row`, an index into the caller's arrays.
template <class... Parts>
RowError make_row_error(Index row, const Parts&... reason) {
  return {format_message("Row ", row, ": ", reason...), row};
}

/// Labels encoded as indices into the sorted distinct labels.
struct LabelCodes {
  explicit LabelCodes(Labels labels);

  IndexVector codes;
  /// The distinct labels, in ascending order.
  std::vector<std::int64_t> levels;
};

/// The rows that have a response, sorted by subject and time.
class SortedRows {
 public:
  /// `subjects` has the subject code of each input row. Rows where `response` is NaN are omitted.
  SortedRows(const IndexVector& subjects, Numbers times, Numbers response);

  /// Returns the sorted rows of `table`. Throws a `RowError` that mentions `name` if one has a non-finite value.
  Matrix gather_rows(const char* name, const Table& table) const;
  LabelCodes gather_rows(const char* name, Labels labels) const;

  panel::SeriesIndex schedule() const { return {{time.data(), time.size()}, {offsets.data(), offsets.size()}}; }

  /// Calls `operation`, and converts the sorted row index in any `RowError` that it throws to the input row index.
  template <class Operation>
  auto translate_row_errors(const Operation& operation) const {
    try {
      return operation();
    } catch (const RowError& error) {
      throw make_row_error(order[error.row], error.what());
    }
  }

  Index input_row_count;
  /// `order` has the input index of each sorted row, and `offsets` has the first sorted row of each subject.
  IndexVector order, offsets;
  Vector y, time;

 private:
  void check_length(const char* name, Index length) const;
};

/// Returns `name_count` names that consist of `prefix` and an index, such as x0 and x1.
std::vector<std::string> make_numbered_names(const char* prefix, Index name_count);

}  // namespace longcop::arrays
