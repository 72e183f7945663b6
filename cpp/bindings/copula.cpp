#include <pybind11/native_enum.h>

#include "bindings.hpp"
#include "longcop/copula/arrays.hpp"
#include "longcop/copula/link.hpp"

namespace longcop::bindings {

using copula::Copula, copula::Fitter, copula::Function, copula::Measure;

py::dict from_copula_fit(const copula::Fit& fit) {
  using namespace py::literals;
  return py::dict("theta"_a = fit.theta, "df"_a = fit.df, "llf"_a = fit.llf,
                  "theta_on_boundary"_a = fit.theta_on_boundary, "df_on_boundary"_a = fit.df_on_boundary,
                  "unimodal"_a = fit.is_unimodal, "converged"_a = fit.converged, "position"_a = fit.position);
}

copula::Fit to_copula_fit(const py::dict& fit) {
  copula::Fit core_fit(0, fit["df"].cast<std::optional<double>>());
  core_fit.theta = fit["theta"].cast<Vector>();
  core_fit.position = fit["position"].cast<Vector>();
  core_fit.theta_on_boundary = fit["theta_on_boundary"].cast<copula::Flags>();
  core_fit.df_on_boundary = fit["df_on_boundary"].cast<bool>();
  core_fit.is_unimodal = fit["unimodal"].cast<bool>();
  return core_fit;
}

void bind_copula(py::module_& module) {
  py::native_enum<Function>(module, "Function", "enum.Enum")
      .value("LOG_DENSITY", Function::kLogDensity)
      .value("DENSITY", Function::kDensity)
      .value("CDF", Function::kCdf)
      .value("HFUNC", Function::kHfunc)
      .value("HINV", Function::kHinv)
      .finalize();
  py::native_enum<Measure>(module, "Measure", "enum.Enum")
      .value("TAU", Measure::kTau)
      .value("SPEARMAN", Measure::kSpearman)
      .value("TAIL_LOWER", Measure::kTailLower)
      .value("TAIL_UPPER", Measure::kTailUpper)
      .finalize();

  py::class_<Copula>(module, "Copula")
      .def(py::init<const std::string&, int, std::optional<double>>())
      .def("check_theta",
           [](const Copula& self, const VectorView& theta) {
             for (double value : theta) self.check_theta(value);
           })
      .def(
          "theta_from_tau",
          [](const Copula& self, const VectorView& tau) {
            return run_without_gil([&] {
              return Vector(tau.unaryExpr([&](double value) { return check_interrupt(), self.theta_from_tau(value); }));
            });
          })
      .def("transpose_arguments", &Copula::transpose_arguments)
      .def("to_link",
           [](const Copula& self, const VectorView& theta) {
             return Vector(
                 theta.unaryExpr([link = copula::Link(self.family())](double value) { return link.to_link(value); }));
           })
      .def("theta_from_link",
           [](const Copula& self, const VectorView& eta) { return copula::Link(self.family()).to_thetas(eta); })
      .def("compute_measure",
           [](const Copula& self, Measure measure, const VectorView& theta) {
             return run_without_gil([&] {
               return Vector(theta.unaryExpr(
                   [&](double value) { return check_interrupt(), self.compute_measure(measure, value); }));
             });
           })
      .def("evaluate",
           [](const Copula& self, Function function, const VectorView& theta, const VectorView& u, const VectorView& v,
              bool is_normal_score, int threads, VectorRef out) {
             run_without_gil([&] {
               evaluate(self, function, theta, u, v, is_normal_score ? Scale::kScore : Scale::kUniform, threads, out);
             });
           })
      .def("sample", [](const Copula& self, const VectorView& theta, std::uint64_t seed, int threads, VectorRef u,
                        VectorRef v) { run_without_gil([&] { sample(self, theta, seed, threads, u, v); }); });

  py::class_<Fitter>(module, "Fitter")
      .def(py::init<std::string, int, std::optional<double>>())
      .def("fit", [](const Fitter& self, const VectorView& u, const VectorView& v, int threads) {
        return from_copula_fit(run_without_gil([&] {
          copula::check_fit_sample(u, v);
          return self.fit({{u, v, Scale::kUniform, Vector()}}, threads);
        }));
      });
}

}  // namespace longcop::bindings
