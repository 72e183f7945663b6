#include "bindings.hpp"
#include "longcop/margin/bootstrap.hpp"
#include "longcop/margin/normal_simulator.hpp"
#include "longcop/mixed/margins/mixed_margin.hpp"
#include "longcop/mixed/margins/visit_margin.hpp"

namespace longcop::bindings {
namespace {

OwnedMargin make_mixed_margin(const py::object& design, const py::dict& fit, bool innovation, int threads) {
  const mixed::FittedModel fitted = to_fitted(design.cast<const OwnedDesign&>(), fit);
  const auto free_parameters = fit["free_indices"].cast<std::vector<Index>>();
  return {design, run_without_gil([&] {
            return std::make_shared<mixed::MixedMargin>(fitted, free_parameters, to_score_type(innovation), threads);
          })};
}

/// Each visit is a (design, fit, rows) tuple. `offsets` delimit the series among the outcome's rows.
OwnedMargin make_visit_margin(const std::vector<std::tuple<py::object, py::dict, IndexVector>>& visits,
                              const Array<Index>& offsets, bool innovation) {
  std::vector<mixed::VisitFit> fits;
  py::list designs;
  Index row_count = 0;
  for (const auto& [design, fit, rows] : visits) {
    fits.push_back(
        {to_fitted(design.cast<const OwnedDesign&>(), fit), fit["free_indices"].cast<std::vector<Index>>(), rows});
    designs.append(design);
    row_count += rows.size();
  }
  const panel::SeriesIndex series{{nullptr, 0}, as_vector(offsets)};
  if (!series.is_valid(row_count)) throw DataError(format_message("offsets must increase from 0 to ", row_count, "."));
  return {designs, run_without_gil([&] {
            return mixed::make_visit_margin(std::move(fits), series.list_row_series(), to_score_type(innovation));
          })};
}

OwnedMarginSimulator make_residual_simulator(const py::object& covariance_model, const py::dict& parameters,
                                             bool innovation) {
  const covariance::CovarianceModel& model = *covariance_model.cast<const OwnedCovarianceModel&>().value;
  const covariance::Parameters point = to_parameters(model, parameters);
  return {covariance_model, run_without_gil([&] {
            return margin::make_normal_simulator(model, point, Vector::Zero(model.row_count()),
                                                 to_score_type(innovation));
          })};
}

}  // namespace

void bind_margin(py::module_& module) {
  module.def("check_score_type",
             [](bool innovation, bool has_time) { margin::check_score_type(to_score_type(innovation), has_time); });
  py::class_<OwnedMargin>(module, "Margin")
      .def_static("from_mixed_fit", &make_mixed_margin)
      .def_static("from_visit_fits", &make_visit_margin)
      .def("bootstrap", [](const OwnedMargin& self, const Array<Index>& cluster_codes, const py::object& options) {
        const panel::GroupingFactor clusters(self.value->series_count(), as_vector(cluster_codes));
        return run_bootstrap(options, [&](const resample::BootstrapOptions& core_options) {
          return margin::bootstrap_coefficients(*self.value, clusters, core_options);
        });
      });
  py::class_<OwnedMarginSimulator>(module, "MarginSimulator")
      .def_static("from_covariance_model", &make_residual_simulator);
}

}  // namespace longcop::bindings
