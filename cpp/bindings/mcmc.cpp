#include "bindings.hpp"
#include "longcop/mcmc/diagnostics.hpp"

namespace longcop::bindings {

using namespace py::literals;

py::dict run_sampler(const py::object& options, const std::function<mcmc::Draws(const mcmc::SamplerOptions&)>& run) {
  mcmc::Progress progress;
  const mcmc::SamplerOptions core_options{.chains = options.attr("chains").cast<Index>(),
                                          .draws = options.attr("draws").cast<std::optional<Index>>(),
                                          .warmup = options.attr("warmup").cast<std::optional<Index>>(),
                                          .seed = options.attr("seed").cast<std::uint64_t>(),
                                          .threads = options.attr("threads").cast<int>(),
                                          .progress = progress};
  mcmc::Draws draws =
      run_without_gil([&] { return run(core_options); },
                      [&] { options.attr("report")(progress.finished.load(), progress.planned.load()); });
  const Index parameter_count = draws.values.cols();
  return py::dict(
      "values"_a =
          py::cast(std::move(draws.values)).attr("T").attr("reshape")(parameter_count, core_options.chains, -1),
      "diagnostics"_a = draws.diagnostics, "warmup"_a = draws.warmup, "n_divergent"_a = draws.divergent_draws.size(),
      "divergent_draws"_a = py::array_t<Index>(std::ssize(draws.divergent_draws), draws.divergent_draws.data()));
}

void bind_mcmc(py::module_& module) {
  module.def("compute_diagnostics", [](const Array<double>& values, Index chains) {
    return run_without_gil([&] { return mcmc::compute_diagnostics_table(as_matrix(values), chains, 1); });
  });
  py::class_<Prior>(module, "Prior")
      .def_static("normal", &Prior::normal)
      .def_static("half_t", &Prior::half_t)
      .def_static("log_normal", &Prior::log_normal)
      .def_static("gamma", &Prior::gamma)
      .def_static("inverse_gamma", &Prior::inverse_gamma)
      .def_static("beta", &Prior::beta);
}

}  // namespace longcop::bindings
