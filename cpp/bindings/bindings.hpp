#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cfenv>

#include "longcop/copula/fit.hpp"
#include "longcop/margin/margin.hpp"
#include "longcop/mcmc/run.hpp"
#include "longcop/mixed/prediction/targets.hpp"
#include "longcop/mixed/refit.hpp"
#include "longcop/resample/bootstrap.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop::bindings {

namespace py = pybind11;

template <class Scalar>
using Array = py::array_t<Scalar, py::array::f_style | py::array::forcecast | py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

template <class Scalar>
auto as_vector(const Array<Scalar>& array) {
  return Eigen::Map<const Eigen::Matrix<Scalar, Eigen::Dynamic, 1>>(array.data(), array.size());
}

inline MatrixMap as_matrix(const Array<double>& array) { return {array.data(), array.shape(0), array.shape(1)}; }

/// Runs `work` without the GIL. Every 100 ms it checks for Ctrl-C and calls `report_progress`.
template <class Work>
auto run_without_gil(const Work& work, const std::function<void()>& report_progress = [] {}) {
  // Unused SIMD lanes raise floating-point flags, which NumPy would turn into warnings.
  struct ClearFlags {
    ~ClearFlags() { std::feclearexcept(FE_ALL_EXCEPT); }
  } const clear_flags;
  const py::gil_scoped_release release;
  const InterruptScope scope(
      [&] {
        const py::gil_scoped_acquire acquire;
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        report_progress();
      },
      std::chrono::milliseconds(100));
  return work();
}

/// A core object, and the Python objects whose memory it borrows. They are released after it.
template <class Value>
struct Owned {
  py::object borrowed;
  std::shared_ptr<const Value> value;
};
using OwnedCovarianceModel = Owned<covariance::CovarianceModel>;
using OwnedMargin = Owned<margin::Margin>;
using OwnedMarginSimulator = Owned<margin::Simulator>;

/// Throws unless the argument called `name` has two dimensions.
inline MatrixMap to_checked_matrix(const Array<double>& array, const char* name) {
  if (array.ndim() != 2) throw DataError(format_message(name, " has ", array.ndim(), " dimensions; expected 2."));
  return as_matrix(array);
}

inline margin::ScoreType to_score_type(bool innovation) {
  return innovation ? margin::ScoreType::kInnovation : margin::ScoreType::kMarginal;
}

/// A design and the arrays that it borrows.
struct OwnedDesign {
  py::tuple arrays;
  std::shared_ptr<const mixed::Design> design;
};

/// The fields of `PredictionData` in `_core.pyi`, and the arrays that they borrow.
struct OwnedTargets {
  explicit OwnedTargets(const py::object& data)
      : subjects(data.attr("subjects")),
        groups(data.attr("groups")),
        x(data.attr("x")),
        z(data.attr("z")),
        time(data.attr("time")),
        targets{{as_vector(subjects), as_matrix(z), as_vector(time), as_vector(groups),
                 data.attr("with_process").cast<bool>()},
                as_matrix(x)} {}

  Array<Index> subjects, groups;
  Array<double> x, z, time;
  mixed::Targets targets;
};

// Fits are passed to Python as dicts, so that a result can be unpickled with the core of any instruction set.
covariance::Parameters to_parameters(const covariance::CovarianceModel& model, const py::dict& parameters);
mixed::FittedModel to_fitted(const OwnedDesign& owned, const py::dict& fit);
py::dict from_copula_fit(const copula::Fit& fit);
copula::Fit to_copula_fit(const py::dict& fit);

/// Calls `run` without the GIL, with the fields of `options`, a `BootstrapOptions` of `_core.pyi`.
/// @return The estimates, with a row for each replicate, and the number of failed replicates.
py::tuple run_bootstrap(const py::object& options,
                        const std::function<resample::Replicates(const resample::BootstrapOptions&)>& run);

/// Calls `run` without the GIL, with the fields of `options`, a `SamplerOptions` of `_core.pyi`.
/// @return A `CoreRun`.
py::dict run_sampler(const py::object& options, const std::function<mcmc::Draws(const mcmc::SamplerOptions&)>& run);

void bind_math(py::module_& module);
void bind_mcmc(py::module_& module);
void bind_copula(py::module_& module);
void bind_panel(py::module_& module);
void bind_serial(py::module_& module);
void bind_covariance(py::module_& module);
void bind_mixed(py::module_& module);
void bind_mixed_posterior(py::class_<OwnedDesign>& type);
void bind_margin(py::module_& module);
void bind_joint(py::module_& module);
void bind_median(py::module_& module);
void bind_arrays(py::module_& module);
void bind_c_api(py::module_& module);

}  // namespace longcop::bindings
