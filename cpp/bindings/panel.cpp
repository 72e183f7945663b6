#include "bindings.hpp"
#include "longcop/panel/alignment.hpp"
#include "longcop/panel/limits.hpp"
#include "longcop/panel/row_order.hpp"

namespace longcop::bindings {

void bind_panel(py::module_& module) {
  module.attr("MAX_COLUMNS") = panel::kMaxColumns;
  module.attr("MAX_CELLS") = panel::kMaxCells;
  module.def("order_rows", [](const Array<Index>& subjects, const Array<double>& time) {
    auto [rows, offsets] = run_without_gil([&] { return panel::order_rows(as_vector(subjects), as_vector(time)); });
    return py::make_tuple(std::move(rows), std::move(offsets));
  });
  module.def("align_rows", [](const std::vector<IndexVector>& source_rows) {
    return run_without_gil([&] { return panel::align_rows(source_rows); });
  });
  module.def("number_subjects", [](const std::vector<IndexVector>& codes) {
    auto [indices, subject_count] = run_without_gil([&] { return panel::number_subjects(codes); });
    return py::make_tuple(std::move(indices), subject_count);
  });
  module.def("count_subjects_by_group",
             [](const Array<Index>& subjects, const Array<Index>& groups, std::uint32_t group_count) {
               return run_without_gil(
                   [&] { return panel::count_subjects_by_group(as_vector(subjects), as_vector(groups), group_count); });
             });
}

}  // namespace longcop::bindings
