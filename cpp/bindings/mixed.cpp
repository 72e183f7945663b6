#include "bindings.hpp"
#include "longcop/covariance/assembler.hpp"
#include "longcop/covariance/diagonal.hpp"
#include "longcop/covariance/report.hpp"
#include "longcop/mixed/bootstrap.hpp"
#include "longcop/mixed/fit.hpp"
#include "longcop/mixed/inference/delta_method.hpp"
#include "longcop/mixed/inference/profile.hpp"
#include "longcop/mixed/inference/robust.hpp"
#include "longcop/mixed/prediction/predict.hpp"
#include "longcop/mixed/residuals.hpp"

namespace longcop::bindings {
namespace {

using namespace py::literals;

OwnedDesign make_design(const OwnedCovarianceModel& covariance_model, const Array<double>& y, const Array<double>& x,
                        const std::vector<std::string>& names, const Array<Index>& clusters) {
  const mixed::Data data{as_vector(y), to_checked_matrix(x, "x"), as_vector(clusters)};
  return {py::make_tuple(covariance_model.borrowed, y, x, clusters),
          run_without_gil([&] { return std::make_unique<mixed::Design>(covariance_model.value, data, names); })};
}

py::dict from_estimate(const mixed::Estimate& estimate, bool reml) {
  return py::dict("x"_a = estimate.x, "beta"_a = estimate.beta, "scale"_a = estimate.scale, "reml"_a = reml);
}

py::dict fit_design(const OwnedDesign& owned, bool reml, int threads, bool is_identified) {
  const mixed::Design& design = *owned.design;
  const mixed::Fit fit = run_without_gil([&] { return mixed::fit(design, reml, threads, is_identified); });
  const auto list_names = [&](mixed::Status status) {
    py::list names;
    for (Index i : fit.list_parameters({status})) names.append(design.covariance_model().get_parameter_name(i));
    return names;
  };
  py::list boundary_names = list_names(mixed::Status::kBoundary);
  if (fit.is_scale_zero) boundary_names.append(covariance::get_scale_name(design.covariance_model()));
  return py::dict(**from_estimate(fit.estimate, reml), "beta_covariance"_a = fit.beta_covariance, "llf"_a = fit.llf,
                  "converged"_a = fit.converged, "singular"_a = fit.singular, "n_identified"_a = fit.identified_count,
                  "n_specified"_a = design.parameterization().size() + 1, "free_indices"_a = fit.list_free_parameters(),
                  "fixed_indices"_a = fit.list_parameters({mixed::Status::kFixed}),
                  "fixed_names"_a = list_names(mixed::Status::kFixed),
                  "confounded_names"_a = list_names(mixed::Status::kConfounded), "boundary_names"_a = boundary_names);
}

py::tuple build_delta_method(const OwnedDesign& owned, const py::dict& fit, int threads) {
  const mixed::FittedModel fitted = to_fitted(owned, fit);
  const auto free_parameters = fit["free_indices"].cast<std::vector<Index>>();
  const mixed::DeltaMethod delta_method =
      run_without_gil([&] { return mixed::build_delta_method(fitted, free_parameters, threads); });
  py::list points;
  for (const auto& [estimate, covariance] : delta_method.points) {
    points.append(py::dict(**from_estimate(estimate, fitted.reml), "beta_covariance"_a = covariance));
  }
  return py::make_tuple(points, delta_method.whitening, delta_method.residual_df);
}

py::tuple predict_targets(const OwnedDesign& owned, const py::dict& fit, const py::object& targets, int threads) {
  const mixed::FittedModel fitted = to_fitted(owned, fit);
  const auto covariance = fit["beta_covariance"].cast<Matrix>();
  const OwnedTargets owned_targets(targets);
  auto prediction = run_without_gil(
      [&] { return mixed::predict(fitted.design, fitted.estimate, covariance, owned_targets.targets, threads); });
  return py::make_tuple(std::move(prediction.mean), std::move(prediction.beta_variance),
                        std::move(prediction.conditional_variance), std::move(prediction.white_variance));
}

/// Wraps a core function of a design, an estimate and further arguments as a method that takes a fit's dict.
template <class Result, class... Arguments>
auto wrap_estimate_method(Result (*function)(const mixed::Design&, const mixed::Estimate&, Arguments...)) {
  return [function](const OwnedDesign& self, const py::dict& fit, Arguments... arguments) {
    const mixed::FittedModel fitted = to_fitted(self, fit);
    return run_without_gil([&] { return function(fitted.design, fitted.estimate, arguments...); });
  };
}

/// The overload for a core function of a covariance model and its parameters.
template <class Result, class... Arguments>
auto wrap_estimate_method(Result (*function)(const covariance::CovarianceModel&, const covariance::Parameters&,
                                             Arguments...)) {
  return [function](const OwnedDesign& self, const py::dict& fit, Arguments... arguments) {
    const mixed::FittedModel fitted = to_fitted(self, fit);
    return run_without_gil([&] { return function(fitted.design.covariance_model(), fitted.estimate, arguments...); });
  };
}

}  // namespace

mixed::FittedModel to_fitted(const OwnedDesign& owned, const py::dict& fit) {
  mixed::Estimate estimate{to_parameters(owned.design->covariance_model(), fit), fit["beta"].cast<Vector>()};
  if (estimate.beta.size() != owned.design->coefficient_count()) {
    throw DataError(format_message("The estimates have ", estimate.beta.size(), " coefficients; expected ",
                                   owned.design->coefficient_count(), "."));
  }
  return {*owned.design, std::move(estimate), fit["reml"].cast<bool>()};
}

void bind_mixed(py::module_& module) {
  module.def("compute_satterthwaite_dof", &mixed::compute_satterthwaite_dof);

  py::class_<OwnedDesign> type(module, "Design");
  bind_mixed_posterior(type);
  type.def(py::init(&make_design))
      .def("fit", &fit_design)
      .def("build_delta_method", &build_delta_method)
      .def("compute_profile_intervals",
           [](const OwnedDesign& self, const py::dict& fit, double deviance_increase, int threads) {
             const mixed::FittedModel fitted = to_fitted(self, fit);
             const auto fixed_parameters = fit["fixed_indices"].cast<std::vector<Index>>();
             return run_without_gil([&] {
               return mixed::compute_profile_intervals(fitted, fixed_parameters, deviance_increase, threads);
             });
           })
      .def("predict", &predict_targets)
      .def("condition_on_earlier_rows",
           [](const OwnedDesign& self, const py::dict& fit, const py::object& targets, const Vector& cutoff_times,
              int threads) {
             return wrap_estimate_method(&mixed::condition_on_earlier_rows)(self, fit, OwnedTargets(targets).targets,
                                                                            cutoff_times, threads);
           })
      .def("report_variances",
           [](const OwnedDesign& self, const py::dict& fit) {
             return wrap_estimate_method(&covariance::report_variances)(self, fit, true);
           })
      .def("get_variance_values", wrap_estimate_method(&covariance::get_variance_values))
      .def("compute_error_variances", wrap_estimate_method(&covariance::compute_error_variances))
      .def("compute_marginal_sds", wrap_estimate_method(&covariance::compute_marginal_sds))
      .def("compute_innovations", wrap_estimate_method(&mixed::compute_innovations))
      .def("compute_robust_covariance", wrap_estimate_method(&mixed::compute_robust_covariance))
      .def("compute_robust_dof", wrap_estimate_method(&mixed::compute_robust_dof))
      .def("compute_pair_covariances",
           [](const OwnedDesign& self, const py::dict& fit, const Array<Index>& earlier_rows,
              const Array<Index>& later_rows) {
             return wrap_estimate_method(&covariance::compute_pair_covariances)(self, fit, as_vector(earlier_rows),
                                                                                as_vector(later_rows));
           })
      .def("assemble_covariance",
           [](const OwnedDesign& self, const py::dict& fit, Index subject) {
             const auto [design, estimate, reml] = to_fitted(self, fit);
             return Matrix(estimate.scale * covariance::assemble_dense_covariance(
                                                design.covariance_model(),
                                                design.parameterization().to_components(estimate.x), subject));
           })
      .def("simulate",
           [](const OwnedDesign& self, const py::dict& fit, std::uint64_t seed) {
             const mixed::FittedModel fitted = to_fitted(self, fit);
             return run_without_gil([&] { return mixed::simulate(fitted, seed); });
           })
      .def("bootstrap",
           [](const OwnedDesign& self, const py::dict& fit, bool with_variances, const py::object& options) {
             const mixed::FittedModel fitted = to_fitted(self, fit);
             return run_bootstrap(options, [&](const resample::BootstrapOptions& core_options) {
               return mixed::bootstrap(fitted, with_variances, core_options);
             });
           });
}

}  // namespace longcop::bindings
