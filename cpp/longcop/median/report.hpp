#pragma once

#include <string>
#include <vector>

#include "longcop/median/likelihood.hpp"

namespace longcop::median {

/// Converts a draw to its recorded values: the reported parameters in the data's units, followed by the full parameter
/// vector in the design's layout.
class DrawRecorder {
 public:
  explicit DrawRecorder(const Design& design);

  /// The names of the reported parameters that follow the coefficients.
  std::vector<std::string> list_names() const;
  Index reported_value_count() const { return reported_value_count_; }
  Index recorded_value_count() const { return reported_value_count_ + design_.layout.size(); }
  void record_draw(const Vector& parameters, VectorRef values);

 private:
  void report_parameters(const Vector& parameters, serial::ParameterReport& report);

  const Design& design_;
  ErrorShape shape_;
  Matrix to_beta_;
  Index reported_value_count_;
  std::vector<serial::ReportedParameter> descriptions_;
};

}  // namespace longcop::median
