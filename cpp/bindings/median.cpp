#include "bindings.hpp"
#include "longcop/math/basis.hpp"
#include "longcop/math/spline.hpp"
#include "longcop/median/bootstrap.hpp"
#include "longcop/median/exact.hpp"
#include "longcop/median/predictive.hpp"
#include "longcop/median/report.hpp"
#include "longcop/median/rounding.hpp"
#include "longcop/median/sandwich.hpp"
#include "longcop/median/smooth.hpp"

namespace longcop::bindings {
namespace {

using FloatArray = Array<double>;
using Names = std::vector<std::string>;

/// A design and the arrays that it borrows.
struct OwnedMedianDesign {
  py::tuple arrays;
  std::unique_ptr<median::Design> design;
};

OwnedMedianDesign make_median_design(const FloatArray& y, const FloatArray& lower, const FloatArray& upper,
                                     const FloatArray& x, const FloatArray& w, const FloatArray& time,
                                     const Array<Index>& offsets, const Array<Index>& groups, const py::dict& fields) {
  const median::Data data{as_vector(y),     as_vector(lower), as_vector(upper),
                          as_matrix(x),     as_matrix(w),     {as_vector(time), as_vector(offsets)},
                          as_vector(groups)};
  const median::Specification specification{.correlations = fields["correlations"].cast<Names>(),
                                            .suffixes = fields["suffixes"].cast<Names>(),
                                            .nugget = fields["nugget"].cast<bool>(),
                                            .names = fields["names"].cast<Names>(),
                                            .scale_names = fields["scale_names"].cast<Names>(),
                                            .exact = fields["exact"].cast<bool>(),
                                            .outliers = fields["outliers"].cast<bool>(),
                                            .component_count = fields["size"].cast<Index>(),
                                            .alpha = fields["alpha"].cast<double>(),
                                            .base_measure = fields["has_heavy_tails"].cast<bool>()
                                                                ? median::BaseMeasure::kHeavy
                                                                : median::BaseMeasure::kExponential};
  return {py::make_tuple(y, lower, upper, x, w, time, offsets, groups),
          run_without_gil([&] { return std::make_unique<median::Design>(data, specification); })};
}

py::tuple fit_l1(const FloatArray& x, const FloatArray& y, const Names& names) {
  const MatrixMap columns = as_matrix(x);
  Matrix basis;
  const median::L1Fit fit = run_without_gil(
      [&] { return median::fit_l1(columns, as_vector(y), basis = compute_fixed_basis(columns, as_vector(y), names)); });
  return py::make_tuple(fit.beta, fit.absolute_residual_sum, fit.converged, basis);
}

/// Returns the clusters of the series that `offsets` delimits among `row_count` rows.
panel::GroupingFactor to_clusters(const Array<Index>& offsets, Index row_count, const Array<Index>& cluster_codes) {
  const panel::SeriesIndex series{{nullptr, 0}, as_vector(offsets)};
  if (!series.is_valid(row_count)) throw DataError(format_message("offsets must increase from 0 to ", row_count, "."));
  return panel::GroupingFactor(series.series_count(), as_vector(cluster_codes));
}

Matrix compute_l1_sandwich_root(const FloatArray& x, const FloatArray& y, const Vector& beta, const Matrix& basis,
                                const Array<Index>& offsets, const Array<Index>& cluster_codes) {
  const MatrixMap columns = to_checked_matrix(x, "x");
  const panel::GroupingFactor clusters = to_clusters(offsets, y.size(), cluster_codes);
  return run_without_gil(
      [&] { return median::compute_sandwich_root(columns, as_vector(y), beta, basis, as_vector(offsets), clusters); });
}

py::tuple bootstrap_l1(const FloatArray& x, const FloatArray& y, const Matrix& basis, const Array<Index>& offsets,
                       const Array<Index>& cluster_codes, Index coefficient_count, const py::object& options) {
  const MatrixMap columns = to_checked_matrix(x, "x");
  const panel::GroupingFactor clusters = to_clusters(offsets, y.size(), cluster_codes);
  return run_bootstrap(options, [&](const resample::BootstrapOptions& core_options) {
    return median::bootstrap_l1(columns, as_vector(y), basis, as_vector(offsets), clusters, coefficient_count,
                                core_options);
  });
}

py::tuple sample_median(const OwnedMedianDesign& owned, const Priors& priors, const py::object& options) {
  const median::Design& design = *owned.design;
  const median::ParameterTransform transform(design, priors);
  const auto sampler = design.specification.exact ? median::sample_exact : median::sample_smooth;
  return py::make_tuple(
      run_sampler(options,
                  [&](const mcmc::SamplerOptions& core_options) { return sampler(design, transform, core_options); }),
      median::DrawRecorder(design).list_names());
}

/// Wraps a core function of a design, draws, prediction targets and further arguments as a method.
template <class... Arguments>
auto wrap_targets_method(Matrix (*function)(const median::Design&, const MatrixView&, const median::Targets&,
                                            Arguments...)) {
  return [function](const OwnedMedianDesign& self, const FloatArray& draws, Index group, const Array<Index>& subjects,
                    const FloatArray& x, const FloatArray& w, const FloatArray& time, Arguments... arguments) {
    const median::Targets targets{group, as_vector(subjects), as_matrix(x), as_matrix(w), as_vector(time)};
    return run_without_gil([&] { return function(*self.design, as_matrix(draws), targets, arguments...); });
  };
}

/// Wraps a core function of a design, draws and further arguments as a method.
template <class Result, class... Arguments>
auto wrap_draws_method(Result (*function)(const median::Design&, const MatrixView&, Arguments...)) {
  return [function](const OwnedMedianDesign& self, const FloatArray& draws, Arguments... arguments) {
    return run_without_gil([&] { return function(*self.design, as_matrix(draws), arguments...); });
  };
}

}  // namespace

void bind_median(py::module_& module) {
  module.def("fit_l1", &fit_l1);
  module.def("compute_l1_sandwich_root", &compute_l1_sandwich_root);
  module.def("bootstrap_l1", &bootstrap_l1);
  module.def("detect_resolution", &median::detect_resolution);
  module.def("fill_spline_basis", &fill_spline_basis);
  py::class_<OwnedMedianDesign>(module, "MedianDesign")
      .def(py::init(&make_median_design))
      .def("sample", &sample_median)
      .def("describe_draws",
           [](const OwnedMedianDesign& self) {
             return std::pair(median::DrawRecorder(*self.design).list_names(), self.design->layout.size());
           })
      .def("compute_deviance",
           [](const OwnedMedianDesign& self, const std::optional<Vector>& coordinates, Index repeat_count) {
             const median::ParameterTransform transform(*self.design, {});
             const Vector point = coordinates.value_or(transform.compute_start());
             if (point.size() != transform.size() || self.design->specification.exact)
               throw ModelError(format_message("The deviance needs a smooth model and a point with ", transform.size(),
                                               " coordinates."));
             Vector gradient;
             const double value =
                 median::compute_smooth_deviance(*self.design, transform, point, repeat_count, gradient);
             return py::make_tuple(value, gradient, point);
           })
      .def("compute_predictive_quantiles", wrap_targets_method(&median::compute_predictive_quantiles))
      .def("draw_predictive", wrap_targets_method(&median::draw_predictive))
      .def("compute_subject_log_likelihoods", wrap_draws_method(&median::compute_subject_log_likelihoods))
      .def("compute_normal_scores", wrap_draws_method(&median::compute_normal_scores))
      .def("compute_error_densities", wrap_draws_method(&median::compute_error_densities))
      .def("compute_mean_correlations", wrap_draws_method(&median::compute_mean_correlations));
}

}  // namespace longcop::bindings
