#include "bindings.hpp"

namespace longcop::bindings {

py::tuple run_bootstrap(const py::object& options,
                        const std::function<resample::Replicates(const resample::BootstrapOptions&)>& run) {
  std::atomic<Index> finished_count = 0;
  const resample::BootstrapOptions core_options{
      .replicates = options.attr("n").cast<Index>(),
      .method = options.attr("parametric").cast<bool>() ? resample::Method::kParametric : resample::Method::kSubject,
      .seed = options.attr("seed").cast<std::uint64_t>(),
      .threads = options.attr("threads").cast<int>(),
      .first = options.attr("first").cast<Index>(),
      .finished = &finished_count};
  auto [estimates, failure_count] =
      run_without_gil([&] { return run(core_options); }, [&] { options.attr("report")(finished_count.load()); });
  return py::make_tuple(py::cast(std::move(estimates)).attr("T"), failure_count);
}

}  // namespace longcop::bindings
