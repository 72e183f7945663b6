#include <pybind11/native_enum.h>

#include "bindings.hpp"
#include "longcop/covariance/report.hpp"
#include "longcop/covariance/simulator.hpp"
#include "longcop/covariance/specified.hpp"

namespace longcop::bindings {
namespace {

OwnedCovarianceModel make_covariance_model(const Array<double>& z, const Array<double>& time,
                                           const Array<Index>& offsets, const Array<Index>& groups, std::string serial,
                                           serial::Options options, bool nugget, std::vector<Index> blocks,
                                           std::vector<std::string> effect_names, std::vector<std::string> levels) {
  const covariance::Data data{to_checked_matrix(z, "z"), {as_vector(time), as_vector(offsets)}, as_vector(groups)};
  const covariance::Specification specification{std::move(serial), std::move(options),      nugget,
                                                std::move(blocks), std::move(effect_names), std::move(levels)};
  return {py::make_tuple(z, time, offsets, groups),
          run_without_gil([&] { return std::make_shared<covariance::CovarianceModel>(data, specification); })};
}

}  // namespace

covariance::Parameters to_parameters(const covariance::CovarianceModel& model, const py::dict& parameters) {
  covariance::Parameters core_parameters{parameters["x"].cast<Vector>(), parameters["scale"].cast<double>()};
  if (core_parameters.x.size() != model.parameterization().size()) {
    throw DataError(format_message("The estimates have ", core_parameters.x.size(), " covariance parameters; expected ",
                                   model.parameterization().size(), "."));
  }
  return core_parameters;
}

void bind_covariance(py::module_& module) {
  using namespace py::literals;
  module.attr("MAX_RANDOM_EFFECTS") = covariance::kMaxEffects;
  module.def("check_structure", &covariance::check_structure);
  py::native_enum<serial::ParameterKind>(module, "ParameterKind", "enum.Enum")
      .value("CORRELATION", serial::ParameterKind::kCorrelation)
      .value("POSITIVE", serial::ParameterKind::kPositive)
      .value("VARIANCE", serial::ParameterKind::kVariance)
      .value("COVARIANCE", serial::ParameterKind::kCovariance)
      .finalize();
  py::class_<serial::ReportedParameter>(module, "ReportedParameter")
      .def_readonly("name", &serial::ReportedParameter::name)
      .def_property_readonly("value", &serial::ReportedParameter::displayed_value)
      .def_readonly("kind", &serial::ReportedParameter::kind);

  py::class_<OwnedCovarianceModel>(module, "CovarianceModel")
      .def(py::init(&make_covariance_model))
      .def("list_parameter_names",
           [](const OwnedCovarianceModel& self) { return covariance::list_parameter_names(*self.value); })
      .def("resolve_parameters",
           [](const OwnedCovarianceModel& self, const Vector& values) {
             const auto [x, scale] = covariance::resolve_parameters(*self.value, values);
             return py::dict("x"_a = x, "scale"_a = scale);
           })
      .def("report_variances",
           [](const OwnedCovarianceModel& self, const py::dict& parameters) {
             return covariance::report_variances(*self.value, to_parameters(*self.value, parameters));
           })
      .def("simulate", [](const OwnedCovarianceModel& self, const py::dict& parameters, std::uint64_t seed) {
        const covariance::CovarianceModel& model = *self.value;
        const covariance::Parameters point = to_parameters(model, parameters);
        return run_without_gil([&] {
          Rng rng(seed);
          return covariance::Simulator(model, point, Vector::Zero(model.row_count())).draw(rng);
        });
      });
}

}  // namespace longcop::bindings
