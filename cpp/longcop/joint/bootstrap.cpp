#include "longcop/joint/bootstrap.hpp"

#include <vector>

#include "longcop/joint/simulator.hpp"
#include "longcop/math/tabulated.hpp"

namespace longcop::joint {
namespace {

using copula::Measure;
constexpr std::array kMeasures{Measure::kTau, Measure::kSpearman, Measure::kTailLower, Measure::kTailUpper};

/// The inputs that all replicates share.
struct ReplicateTask {
  const Model& model;
  const copula::Fitter& fitter;
  const copula::Fit& fit;
  const BootstrapOutputs& outputs;

  /// For each margin, the factory of its refitters and the index of its first coefficient among the estimates.
  std::vector<margin::RefitterFactory> factories = {};
  std::vector<Index> first_coefficients = {};
  /// For a fixed df, 1 + Spearman's rho tabulated against |theta| / (1 - |theta|). The table avoids a quadrature for
  /// each replicate.
  std::optional<TabulatedFunction> spearman = {};

  double compute_measure(const copula::Copula& copula, Measure measure, double theta) const {
    if (std::isnan(theta)) return kNaN;
    if (measure != Measure::kSpearman || !spearman) return copula.compute_measure(measure, theta);
    return std::copysign((*spearman)(Block::Constant(std::abs(theta) / (1 - std::abs(theta))))[0] - 1, theta);
  }
};

class ReplicateWorker {
 public:
  explicit ReplicateWorker(const ReplicateTask& task)
      : task_(task), model_(task.model), offsets_(model_.offsets()), scores_(model_.margins().size()) {
    for (const auto& make_refitter : task.factories) refitters_.push_back(make_refitter());
  }

  bool resample_clusters(Rng& rng, VectorRef estimates) {
    Vector counts(model_.cluster_count());
    fill_resample_counts(rng, as_span(counts));
    for (std::size_t i = 0; i < refitters_.size(); ++i) {
      if (!store_scores(
              i, refitters_[i]->refit_weighted(counts(model_.series_clusters(i)), select_coefficients(i, estimates))))
        return false;
    }
    // The pairs of the clusters that were not drawn are removed in place.
    Vector weights(model_.pair_count());
    Vector &first_scores = scores_[0], &second_scores = scores_[1];
    Index selected_count = 0;
    for (Index level = 0; level < model_.level_count(); offsets_[++level] = selected_count) {
      for (Index pair = model_.offsets()[level]; pair < model_.offsets()[level + 1]; ++pair) {
        weights[selected_count] = counts[model_.cluster_of_pair(pair)];
        first_scores[selected_count] = first_scores[pair];
        second_scores[selected_count] = second_scores[pair];
        selected_count += weights[selected_count] > 0;
      }
    }
    return selected_count > 1 && refit_copula({first_scores.head(selected_count), second_scores.head(selected_count),
                                               Scale::kScore, weights.head(selected_count)},
                                              estimates);
  }

  bool simulate_replicate(const Simulator& simulator, Rng& rng, VectorRef estimates) {
    const Simulator::Draw draw = simulator.draw(rng);
    for (std::size_t i = 0; i < refitters_.size(); ++i) {
      if (!store_scores(i, refitters_[i]->refit_response(draw.y[i], select_coefficients(i, estimates)))) return false;
    }
    // A non-Gaussian copula weakens the second outcome's serial correlation, and with it its standard errors.
    if (draw.exact_second_response.size() > 0 &&
        !refitters_[1]->refit_perturbed(draw.exact_second_response, select_coefficients(1, estimates)))
      return false;
    return refit_copula({scores_[0], scores_[1], Scale::kScore, Vector()}, estimates);
  }

 private:
  VectorRef select_coefficients(std::size_t i, VectorRef estimates) const {
    return estimates.segment(task_.first_coefficients[i], model_.margins()[i]->coefficient_count());
  }

  /// Stores margin i's `scores` by pair, and returns whether its refit succeeded.
  bool store_scores(std::size_t i, const std::optional<margin::NormalScores>& scores) {
    if (scores) scores_[i] = model_.pairs().gather_to_pairs(i, scores->upper());
    return scores.has_value();
  }

  bool refit_copula(const copula::Pairs& pairs, VectorRef estimates) const {
    const copula::Fit refit =
        task_.fitter.fit({pairs, {offsets_.data(), offsets_.size()}, model_.rows()}, 1, &task_.fit);
    const copula::Copula copula = task_.fitter.make_copula(refit.df);
    Index position = 0;
    for (Index level = 0; task_.outputs.measures && level < model_.level_count(); ++level) {
      const double theta = estimates[position++] = refit.theta[level];
      for (Measure measure : kMeasures) estimates[position++] = task_.compute_measure(copula, measure, theta);
    }
    for (const auto contrast : task_.outputs.contrasts.rowwise()) {
      const bool is_estimable =
          refit.null_space.size() == 0 || (contrast * refit.null_space).norm() < 1e-6 * contrast.norm();
      estimates[position++] = is_estimable ? contrast.dot(refit.position) : kNaN;
    }
    if (task_.fitter.estimates_df()) estimates[position] = *refit.df;
    return refit.converged && std::isfinite(refit.llf);
  }

  const ReplicateTask& task_;
  const Model& model_;
  IndexVector offsets_;
  std::vector<Vector> scores_;
  std::vector<std::unique_ptr<margin::Refitter>> refitters_;
};

}  // namespace

resample::Replicates bootstrap(const Model& model, const copula::Fitter& fitter, const copula::Fit& fit,
                               const BootstrapOutputs& outputs, const resample::BootstrapOptions& options) {
  model.validate_fit(fit);
  std::optional<Simulator> simulator;
  if (options.method == resample::Method::kParametric) simulator.emplace(model, fitter.make_copula(fit.df), fit.theta);
  ReplicateTask task{model, fitter, fit, outputs};
  if (fit.df && !fitter.estimates_df())
    task.spearman.emplace(
        [fixed_copula = fitter.make_copula(fit.df)](double odds) {
          return 1 + fixed_copula.compute_measure(Measure::kSpearman, odds / (1 + odds));
        },
        2);
  Index estimate_count = outputs.measures * model.level_count() * (1 + std::ssize(kMeasures)) +
                         outputs.contrasts.rows() + fitter.estimates_df();
  for (const auto& margin : model.margins()) {
    task.factories.push_back(margin->prepare_refits(options.threads));
    task.first_coefficients.push_back(estimate_count);
    estimate_count += margin->coefficient_count();
  }
  return resample::bootstrap(options, estimate_count, [&] {
    return [&, worker = std::make_shared<ReplicateWorker>(task)](Rng& rng, VectorRef estimates) {
      return simulator ? worker->simulate_replicate(*simulator, rng, estimates)
                       : worker->resample_clusters(rng, estimates);
    };
  });
}

}  // namespace longcop::joint
