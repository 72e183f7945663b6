#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "longcop/covariance/serial/options.hpp"
#include "longcop/math/types.hpp"
#include "longcop/runtime/exceptions.hpp"

/// Functions that fit a model to the caller's arrays. The rows may be in any order, and are validated and copied.
namespace longcop::arrays {

using Numbers = std::span<const double>;
/// Integer labels. Only their equality and order matter.
using Labels = std::span<const std::int64_t>;

/// A non-owning view of a matrix with arbitrary strides. The default has no columns.
struct Table {
  const double* data = nullptr;
  Index rows = 0, columns = 0;
  /// The distance between consecutive rows and between consecutive columns, counted in doubles.
  Index row_stride = 0, column_stride = 0;

  /// Creates a view of a row-major array.
  /// @param values The elements, which must outlive the view.
  /// @param columns The number of columns.
  /// @return A table with `values.size() / columns` rows.
  static Table by_rows(Numbers values, Index columns) {
    return {values.data(), columns > 0 ? std::ssize(values) / columns : 0, columns, columns, 1};
  }
  /// Creates a view of a column-major array.
  /// @param values The elements, which must outlive the view.
  /// @param columns The number of columns.
  /// @return A table with `values.size() / columns` rows.
  static Table by_columns(Numbers values, Index columns) {
    const Index rows = by_rows(values, columns).rows;
    return {values.data(), rows, columns, 1, rows};
  }
};

/// The subject and time of each row.
struct Visits {
  Labels subject;
  /// The times may be empty if no part of the model depends on time.
  Numbers time = {};
};

/// The data and specification of one outcome's linear mixed model.
struct Outcome {
  /// The response, with NaN where it is missing. Such a row is omitted from this outcome, and is not validated.
  Numbers y;
  /// The fixed-effects design matrix.
  Table x;
  /// The random-effects design matrix.
  Table z = {};
  /// The size of each block of correlated columns of `z`. By default, all columns form one block.
  std::vector<Index> blocks = {};
  /// The name of the serial structure.
  std::string serial = "independent";
  /// The options of the serial structure, such as its origin.
  serial::Options options = {};
  /// Whether to add independent measurement error to a structure that uses time.
  bool nugget = false;
  /// A label for each row. Each distinct label has a separate error variance. It may be empty.
  Labels variance_by = {};
};

/// The options that the fitting functions share.
struct Settings {
  /// Whether to maximise the restricted likelihood (REML) instead of the likelihood (ML).
  bool reml = true;
  /// If false, the result fields that need further passes over the data are left empty.
  bool inference = true;
  /// The maximum number of threads.
  int threads = 1;
};

}  // namespace longcop::arrays
