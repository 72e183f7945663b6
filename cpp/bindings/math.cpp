#include "bindings.hpp"
#include "longcop/math/debye.hpp"

namespace longcop::bindings {

void bind_math(py::module_& module) {
  module.def("debye", [](int order, const VectorView& x) {
    return run_without_gil([&] { return Vector(x.unaryExpr([&](double value) { return debye(order, value); })); });
  });
}

}  // namespace longcop::bindings
