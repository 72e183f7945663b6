#include <mutex>

#include "bindings.hpp"
#include "longcop/copula/link.hpp"
#include "longcop/joint/bootstrap.hpp"
#include "longcop/joint/conditional.hpp"
#include "longcop/joint/gof.hpp"
#include "longcop/joint/simulator.hpp"
#include "longcop/joint/standard_errors.hpp"

namespace longcop::bindings {
namespace {

using copula::Fitter;

/// Appends what the objects borrow to `borrowed`, and returns their core objects.
template <class Value>
std::vector<std::shared_ptr<const Value>> share_values(const std::vector<Owned<Value>>& objects, py::list& borrowed) {
  std::vector<std::shared_ptr<const Value>> values;
  for (const Owned<Value>& object : objects) {
    borrowed.append(object.borrowed);
    values.push_back(object.value);
  }
  return values;
}

/// A model, the objects that it borrows, and the margins' influence, which every copula's sandwich shares.
class OwnedJoint {
  py::list borrowed_;  // Declared first, so that it is destroyed last.

 public:
  OwnedJoint(const std::vector<OwnedMargin>& margins, const std::vector<IndexVector>& subject_codes,
             std::vector<IndexVector> paired_rows, IndexVector level_offsets, Matrix rows,
             const IndexVector& clusters) {
    joint::Margins values = share_values(margins, borrowed_);
    run_without_gil([&] {
      model.emplace(std::move(values), subject_codes,
                    joint::PairIndex{std::move(paired_rows), std::move(level_offsets)}, std::move(rows),
                    as_map(clusters));
    });
  }

  /// Calls `kFunction` with the model, the margins' influence, which is computed on first use, and a copula's fit.
  template <auto kFunction>
  auto call_with_influence(const Fitter& fitter, const py::dict& estimate, int threads) {
    const copula::Fit fit = to_copula_fit(estimate);
    return run_without_gil([&] {
      const std::lock_guard lock(mutex_);
      if (!influence_) influence_.emplace(*model, threads);
      return kFunction(*model, *influence_, fitter, fit, threads);
    });
  }

  std::optional<joint::Model> model;

 private:
  std::mutex mutex_;
  std::optional<joint::Influence> influence_;
};

/// A simulator and the Python objects whose memory it borrows.
struct OwnedJointSimulator {
  py::object borrowed;
  joint::Simulator simulator;
};

OwnedJointSimulator make_fitted_simulator(const py::object& owner, const copula::Copula& copula, const Vector& theta) {
  const joint::Model& model = *owner.cast<const OwnedJoint&>().model;
  return {owner, run_without_gil([&] { return joint::Simulator(model, copula, theta); })};
}

OwnedJointSimulator make_specified_simulator(const std::vector<OwnedMarginSimulator>& margins,
                                             const std::vector<IndexVector>& paired_rows,
                                             const IndexVector& level_offsets, const copula::Copula& copula,
                                             const Vector& theta) {
  py::list borrowed;
  const auto values = share_values(margins, borrowed);
  return {borrowed,
          run_without_gil([&] { return joint::Simulator(values, {paired_rows, level_offsets}, copula, theta); })};
}

std::vector<Vector> draw_responses(const OwnedJointSimulator& self, std::uint64_t seed) {
  return run_without_gil([&] {
    Rng rng(seed);
    return self.simulator.draw(rng).y;
  });
}

}  // namespace

void bind_joint(py::module_& module) {
  module.attr("MIN_SUBJECTS") = joint::kMinSubjects;
  module.attr("MAX_COORDINATES") = joint::kMaxCoordinates;
  module.attr("MAX_FITTED_TAU") = copula::kMaxFittedTau;
  module.attr("MIN_FITTED_DF") = copula::kMinFittedDf;
  module.attr("MAX_FITTED_DF") = copula::kMaxFittedDf;

  module.def("check_pair_count", &joint::check_pair_count);
  module.def("check_subject_counts", [](const Array<Index>& subjects, const Array<Index>& groups,
                                        const std::vector<std::string>& group_names) {
    run_without_gil([&] { joint::check_subject_counts(as_vector(subjects), as_vector(groups), group_names); });
  });
  module.def("compute_contrast_se", &joint::compute_contrast_se);
  module.def("compute_tau_se", [](const copula::Copula& copula, const Vector& links, const Vector& link_se) {
    return run_without_gil([&] { return joint::compute_tau_se(copula, links, link_se); });
  });
  module.def("compute_measure_se", [](const copula::Copula& copula, std::optional<copula::Measure> measure,
                                      const Vector& tau, const Vector& tau_se) {
    return run_without_gil([&] { return joint::compute_measure_se(copula, measure, tau, tau_se); });
  });

  py::class_<OwnedJoint>(module, "Joint")
      .def(py::init<const std::vector<OwnedMargin>&, const std::vector<IndexVector>&, std::vector<IndexVector>,
                    IndexVector, Matrix, const IndexVector&>())
      .def("get_normal_scores",
           [](const OwnedJoint& self) { return std::array{self.model->scores(0), self.model->scores(1)}; })
      .def("fit",
           [](const OwnedJoint& self, const Fitter& fitter, int threads) {
             return from_copula_fit(
                 run_without_gil([&] { return fitter.fit(self.model->to_copula_sample(), threads); }));
           })
      .def("compute_sandwich",
           [](OwnedJoint& self, const Fitter& fitter, const py::dict& fit, int threads) {
             auto [effects, flat_directions, effective_parameter_count] =
                 self.call_with_influence<joint::compute_sandwich>(fitter, fit, threads);
             return py::make_tuple(std::move(effects), std::move(flat_directions), effective_parameter_count);
           })
      .def("compute_gof_moments", &OwnedJoint::call_with_influence<joint::compute_gof_moments>)
      .def("bootstrap", [](const OwnedJoint& self, const Fitter& fitter, const py::dict& estimate, bool with_measures,
                           const Matrix& contrasts, const py::object& options) {
        const copula::Fit fit = to_copula_fit(estimate);
        return run_bootstrap(options, [&](const resample::BootstrapOptions& core_options) {
          return joint::bootstrap(*self.model, fitter, fit, {with_measures, contrasts}, core_options);
        });
      });

  py::class_<OwnedJointSimulator>(module, "JointSimulator")
      .def(py::init(&make_fitted_simulator))
      .def_static("from_margin_simulators", &make_specified_simulator)
      .def("draw_responses", &draw_responses);

  module.def("compute_conditional_scores",
             [](const copula::Copula& copula, const VectorView& theta, const VectorView& conditioning_scores,
                const VectorView& probabilities, int threads) {
               return run_without_gil([&] {
                 return joint::compute_conditional_scores(copula, theta, conditioning_scores, probabilities, threads);
               });
             });
}

}  // namespace longcop::bindings
