#include "bindings.hpp"
#include "longcop/covariance/report.hpp"
#include "longcop/mixed/posterior/sampling.hpp"
#include "longcop/mixed/prediction/predictive.hpp"

namespace longcop::bindings {
namespace {

/// `states` has a column for each draw: beta, x and the scale.
std::vector<mixed::Estimate> to_estimates(const mixed::Design& design, const Array<double>& states) {
  std::vector<mixed::Estimate> estimates;
  const MatrixMap state_matrix = as_matrix(states);
  if (state_matrix.rows() != design.coefficient_count() + design.parameterization().size() + 1)
    throw DataError(
        format_message("The draws have ", state_matrix.rows(), " coordinates, which does not match the model."));
  for (const auto state : state_matrix.colwise()) {
    estimates.push_back(
        {{state.segment(design.coefficient_count(), design.parameterization().size()), state[state.size() - 1]},
         state.head(design.coefficient_count())});
  }
  return estimates;
}

py::tuple sample_design(const OwnedDesign& owned, const Priors& priors, const py::object& options) {
  const mixed::Design& design = *owned.design;
  mixed::Posterior posterior;
  const py::dict run = run_sampler(options, [&](const mcmc::SamplerOptions& core_options) {
    posterior = mixed::sample_posterior(design, priors, core_options);
    return std::move(posterior.draws);
  });
  py::list names;
  for (const auto& parameter :
       covariance::report_variances(design.covariance_model(), {design.parameterization().make_generic_point(), 1})) {
    names.append(get_posterior_name(design.coefficient_names(), parameter.name));
  }
  return py::make_tuple(run, names, posterior.unidentified_count, posterior.likelihood_beta, posterior.likelihood_se);
}

}  // namespace

void bind_mixed_posterior(py::class_<OwnedDesign>& type) {
  type.def("sample", &sample_design)
      .def("compute_predictive_quantiles",
           [](const OwnedDesign& self, const Array<double>& states, const py::object& targets,
              const Vector& probabilities, int threads) {
             const OwnedTargets owned_targets(targets);
             const auto draws = to_estimates(*self.design, states);
             return run_without_gil([&] {
               return mixed::compute_predictive_quantiles(*self.design, draws, owned_targets.targets, probabilities,
                                                          threads);
             });
           })
      .def("draw_latent",
           [](const OwnedDesign& self, const Array<double>& states, const py::object& targets, std::uint64_t seed,
              int threads) {
             const OwnedTargets owned_targets(targets);
             const auto draws = to_estimates(*self.design, states);
             return run_without_gil(
                 [&] { return mixed::draw_latent(*self.design, draws, owned_targets.targets, seed, threads); });
           })
      .def("compute_subject_log_likelihoods", [](const OwnedDesign& self, const Array<double>& states, int threads) {
        const auto draws = to_estimates(*self.design, states);
        return run_without_gil([&] { return mixed::compute_subject_log_likelihoods(*self.design, draws, threads); });
      });
}

}  // namespace longcop::bindings
