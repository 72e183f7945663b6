#pragma once

#include <cstddef>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace longcop {

/// A keyword argument that a message names as `name=` or `name=value`, in Python's spelling.
struct NamedOption {
  std::string name;
  std::variant<std::monostate, bool, int, std::string> value = {};
};

/// The base of the errors that invalid input causes.
struct InputError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
  /// The options that the message names, so that a front end can replace them with its own spelling.
  std::vector<NamedOption> options;
};

/// Returns `error` with its `options` set.
template <class Error>
Error with_options(Error error, std::vector<NamedOption> options) {
  error.options = std::move(options);
  return error;
}

/// The input data are invalid for the requested analysis.
struct DataError : InputError {
  using InputError::InputError;
};

/// An error in the input row with index `row`. The front end adds the row's subject and label to the message.
struct RowError : DataError {
  RowError(const std::string& message, std::ptrdiff_t row_index) : DataError(message), row(row_index) {}
  std::ptrdiff_t row;
};

/// A subject has two rows at one time, which the serial structure cannot represent.
struct RepeatedTimeError : RowError {
  using RowError::RowError;
};

/// A column of a design matrix is a linear combination of earlier columns. `term` is its name.
struct AliasedTermError : DataError {
  AliasedTermError(const std::string& message, const std::string& name) : DataError(message), term(name) {}
  std::string term;
};

/// The likelihood is unbounded. A covariance model with fewer parameters may still fit the data.
struct NoMaximumError : DataError {
  using DataError::DataError;
};

/// The model specification is invalid, regardless of the data.
struct ModelError : InputError {
  using InputError::InputError;
};

/// Formats an error message, with 15 significant digits for floating-point values.
/// @param parts The values to concatenate, each of which must support `operator<<`.
/// @return The message.
template <class... Parts>
std::string format_message(const Parts&... parts) {
  std::ostringstream stream;
  stream.precision(15);
  (stream << ... << parts);
  return stream.str();
}

}  // namespace longcop
