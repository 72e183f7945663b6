#include "bindings.hpp"
#include "longcop/arrays/mixed_data.hpp"
#include "longcop/longcop.hpp"

namespace longcop::bindings {
namespace {

/// An array with any strides that are multiples of `sizeof(double)`.
using StridedArray = py::array_t<double, py::array::forcecast | int{py::detail::npy_api::NPY_ARRAY_ALIGNED_}>;
using FloatArray = Array<double>;
using LabelArray = Array<std::int64_t>;
/// The fields of `arrays::Outcome`, which own the memory that it borrows.
using OutcomeFields = std::tuple<FloatArray, StridedArray, StridedArray, std::vector<Index>, std::string,
                                 serial::Options, bool, LabelArray>;

template <class Scalar>
std::span<const Scalar> to_span(const Array<Scalar>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

arrays::Table to_table(const StridedArray& array) {
  constexpr Index kItemSize = sizeof(double);
  return {array.data(), array.shape(0), array.shape(1), array.strides(0) / kItemSize, array.strides(1) / kItemSize};
}

arrays::Outcome to_outcome(const OutcomeFields& fields) {
  const auto& [y, x, z, blocks, serial, options, nugget, groups] = fields;
  return {to_span(y), to_table(x), to_table(z), blocks, serial, options, nugget, to_span(groups)};
}

// Fits are returned as tuples, in the order of the fields of `longcop.arrays`' results.

py::tuple from_fit(const arrays::MixedFit& fit) {
  return py::make_tuple(fit.params, fit.covariance, fit.dof, py::dict(py::cast(fit.variance)), fit.llf, fit.n_params,
                        fit.nobs, fit.converged, fit.singular);
}

py::tuple fit_mixed(const LabelArray& subject, const FloatArray& time, const OutcomeFields& fields, bool reml,
                    bool inference, int threads) {
  const arrays::Visits visits{to_span(subject), to_span(time)};
  const arrays::Outcome outcome = to_outcome(fields);
  return from_fit(run_without_gil([&] { return arrays::fit_mixed(visits, outcome, {reml, inference, threads}); }));
}

py::tuple fit_joint(const LabelArray& subject, const FloatArray& time, const OutcomeFields& first_fields,
                    const OutcomeFields& second_fields, const std::string& copula, int rotation,
                    std::optional<double> df, bool innovation, const LabelArray& by, bool reml, bool inference,
                    int threads) {
  const arrays::Visits visits{to_span(subject), to_span(time)};
  const arrays::Outcome first_outcome = to_outcome(first_fields), second_outcome = to_outcome(second_fields);
  const arrays::Dependence dependence{copula, rotation, df, to_score_type(innovation), to_span(by)};
  const arrays::JointFit fit = run_without_gil(
      [&] { return arrays::fit_joint(visits, first_outcome, second_outcome, dependence, {reml, inference, threads}); });
  return py::make_tuple(from_fit(fit.margins[0]), from_fit(fit.margins[1]), fit.levels, fit.theta, fit.tau,
                        fit.theta_se, fit.tau_se, fit.df, fit.copula_llf, fit.n_pairs, fit.converged, fit.singular);
}

py::tuple fit_median(const LabelArray& subject, const FloatArray& y, const StridedArray& x, bool inference) {
  const arrays::Table table = to_table(x);
  const arrays::MedianFit fit = run_without_gil(
      [&] { return arrays::fit_median(to_span(subject), to_span(y), table, {.inference = inference}); });
  return py::make_tuple(fit.params, fit.covariance, fit.objective, fit.nobs, fit.n_subjects, fit.converged);
}

OwnedDesign build_design(const LabelArray& subject, const FloatArray& time, const OutcomeFields& fields) {
  const arrays::Outcome outcome = to_outcome(fields);
  const auto owner = run_without_gil([&] {
    return std::make_shared<arrays::MixedModelData>(arrays::LabelCodes(to_span(subject)), to_span(time), outcome);
  });
  return {py::tuple(), {owner, &owner->design()}};
}

py::tuple sort_rows(const LabelArray& subject, const FloatArray& time, const FloatArray& y, const StridedArray& x,
                    const StridedArray& scale, const LabelArray& by) {
  const arrays::SortedRows rows(arrays::LabelCodes(to_span(subject)).codes, to_span(time), to_span(y));
  const arrays::LabelCodes groups = rows.gather_rows("by", to_span(by));
  return py::make_tuple(rows.order, rows.offsets, rows.time, rows.y, rows.gather_rows("x", to_table(x)),
                        rows.gather_rows("scale", to_table(scale)), groups.codes, groups.levels);
}

}  // namespace

void bind_arrays(py::module_& module) {
  module.def("fit_mixed", &fit_mixed);
  module.def("fit_joint", &fit_joint);
  module.def("fit_median", &fit_median);
  module.def("build_design", &build_design);
  module.def("sort_rows", &sort_rows);
}

}  // namespace longcop::bindings
