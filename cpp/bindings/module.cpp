#include "bindings.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::bindings {
namespace {

/// Raises the class `name` of `longcop._base.exceptions`, constructed from the message, `fields` and the options.
void raise_error(const char* name, const InputError& error, const auto&... fields) {
  py::list options;
  for (const auto& [option, value] : error.options)
    options.append(std::holds_alternative<std::monostate>(value) ? py::tuple(py::make_tuple(option))
                                                                 : py::tuple(py::make_tuple(option, value)));
  const py::object type = py::module_::import("longcop._base.exceptions").attr(name);
  py::set_error(type, type(error.what(), fields..., options));
}

void translate_exception(std::exception_ptr exception) {
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const RepeatedTimeError& error) {
    raise_error("RepeatedTimeError", error, error.row);
  } catch (const AliasedTermError& error) {
    raise_error("AliasedTermError", error, error.term);
  } catch (const NoMaximumError& error) {
    raise_error("NoMaximumError", error);
  } catch (const RowError& error) {
    raise_error("RowError", error, error.row);
  } catch (const DataError& error) {
    raise_error("DataError", error);
  } catch (const ModelError& error) {
    raise_error("ModelError", error);
  }
}

}  // namespace
}  // namespace longcop::bindings

PYBIND11_MODULE(LONGCOP_MODULE, module) {
  using namespace longcop::bindings;
  py::register_local_exception_translator(translate_exception);
  bind_math(module);
  bind_mcmc(module);
  bind_copula(module);
  bind_panel(module);
  bind_serial(module);
  bind_covariance(module);
  bind_mixed(module);
  bind_margin(module);
  bind_joint(module);
  bind_median(module);
  bind_arrays(module);
  bind_c_api(module);
}
