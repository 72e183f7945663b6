#include "bindings.hpp"
#include "longcop/covariance/serial/kernels.hpp"

namespace longcop::bindings {

void bind_serial(py::module_& module) {
  module.def("uses_time", [](const std::string& name) { return serial::find_structure(name).uses_time; });
  module.def("compute_specified_covariance",
             [](const std::string& name, const serial::Options& options, const Vector& times) {
               return run_without_gil([&] { return serial::compute_specified_covariance(name, options, times); });
             });
  module.def("compute_covariogram", [](const serial::Options& options, const Vector& distances) {
    return run_without_gil([&] { return serial::compute_covariogram(serial::find_kernel(options), distances); });
  });
  module.def("check_kernel", [](const serial::Options& options) { serial::find_kernel(options); });
  module.def("compute_knot_positions", &serial::compute_knot_positions);
}

}  // namespace longcop::bindings
