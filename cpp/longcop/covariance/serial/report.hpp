#pragma once

#include <optional>
#include <string>
#include <vector>

#include "longcop/runtime/exceptions.hpp"

namespace longcop::serial {

/// Determines a parameter's valid range. Variances and covariances are in the response's squared units.
enum class ParameterKind { kCorrelation, kPositive, kVariance, kCovariance };

/// A parameter in the form in which results report it.
struct ReportedParameter {
  std::string name;
  /// The value is always finite, and is a smooth function of the optimiser's parameters.
  double value;
  ParameterKind kind;
  /// The limit, 0 or infinity, that `value` represents if the parameter is on a bound that replaces that limit.
  std::optional<double> limit;

  double displayed_value() const { return limit.value_or(value); }
};

/// Collects reported parameters. Formatting names is slow, so it is skipped unless `with_names` is true.
class ParameterReport {
 public:
  explicit ParameterReport(bool with_names) : with_names_(with_names) {}

  template <class... Parts>
  ReportedParameter& add(double value, ParameterKind kind, const Parts&... name) {
    return entries.emplace_back(
        ReportedParameter{with_names_ ? format_message(name...) : std::string(), value, kind, std::nullopt});
  }

  std::vector<ReportedParameter> entries;

 private:
  bool with_names_;
};

}  // namespace longcop::serial
