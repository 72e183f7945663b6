#include "longcop/covariance/serial/structure.hpp"

#include <algorithm>
#include <tuple>

#include "longcop/runtime/interrupt.hpp"

namespace longcop::serial {

std::string Structure::get_parameter_name(Index i) const {
  std::vector<ReportedParameter> parameters = report_parameters(*this, list_starts().front());
  std::erase_if(parameters, [](const ReportedParameter& entry) { return entry.kind == ParameterKind::kVariance; });
  return parameters[i].name;
}

std::string Structure::validate_prediction_time(const Vector&, double time, double) const {
  return time < origin() ? format_origin_error(time, origin()) : std::string();
}

std::vector<ReportedParameter> report_parameters(const Structure& structure, const Vector& phi, bool with_names) {
  ParameterReport report(with_names);
  structure.report(phi, report);
  return std::move(report.entries);
}

Vector compute_process_values(const Structure& structure, const Vector& phi, const VectorView& earlier,
                              const VectorView& later) {
  // The pairs are processed in chunks, so that the unused Jacobian stays small.
  const Index pair_count = earlier.size(), chunk_size = std::min<Index>(pair_count, 1024);
  Vector values(pair_count);
  Matrix unused_jacobian(chunk_size, phi.size());
  for (Index chunk_start = 0; chunk_start < pair_count; chunk_start += chunk_size) {
    check_interrupt();
    const Index chunk_length = std::min(chunk_size, pair_count - chunk_start);
    structure.evaluate_process(phi, earlier.segment(chunk_start, chunk_length),
                               later.segment(chunk_start, chunk_length), values.segment(chunk_start, chunk_length),
                               unused_jacobian.topRows(chunk_length));
  }
  return values;
}

Matrix compute_process_matrix(const Structure& structure, const Vector& phi, const VectorView& times) {
  const Index time_count = times.size();
  Vector earlier(time_count * (time_count + 1) / 2), later(earlier.size());
  for (Index a = 0, pair_index = 0; a < time_count; ++a) {
    for (Index b = a; b < time_count; ++b, ++pair_index)
      std::tie(earlier[pair_index], later[pair_index]) = std::minmax(times[a], times[b]);
  }
  const Vector values = compute_process_values(structure, phi, earlier, later);
  Matrix matrix(time_count, time_count);
  for (Index a = 0, pair_index = 0; a < time_count; ++a) {
    for (Index b = a; b < time_count; ++b) matrix(a, b) = matrix(b, a) = values[pair_index++];
  }
  return matrix;
}

Matrix compute_specified_covariance(const std::string& name, const Options& options, const VectorView& times) {
  Vector sorted_times = times;
  std::ranges::sort(sorted_times);
  const Index offsets[] = {0, times.size()};
  const auto structure = find_structure(name).make({{sorted_times.data(), sorted_times.size()}, {offsets, 2}}, options);
  if (structure->compute_bounds().lower.size() > 0) {
    throw ModelError(format_message("A covariance needs a value for ", structure->get_parameter_name(0),
                                    ". Give the structure one."));
  }
  return compute_process_matrix(*structure, Vector(), times) / report_parameters(*structure, Vector()).front().value;
}

}  // namespace longcop::serial
