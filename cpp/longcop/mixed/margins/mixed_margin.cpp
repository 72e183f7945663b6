#include "longcop/mixed/margins/mixed_margin.hpp"

#include "longcop/margin/normal_simulator.hpp"
#include "longcop/mixed/margins/influence.hpp"
#include "longcop/mixed/residuals.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::mixed {
namespace {

class MixedMarginRefitter final : public margin::Refitter {
 public:
  MixedMarginRefitter(const MixedMargin& margin, const std::vector<WarmStart>& starts)
      : margin_(margin), refitter_(margin.fitted(), starts) {}

  std::optional<margin::NormalScores> refit_weighted(const Vector& series_weights, VectorRef coefficients) override {
    return refit({margin_.fitted().design.data().y, series_weights}, coefficients);
  }

  std::optional<margin::NormalScores> refit_response(const Vector& response, VectorRef coefficients) override {
    return refit({response, Vector()}, coefficients);
  }

  bool refit_perturbed(const Vector& response, VectorRef coefficients) override {
    const std::optional<Estimate> estimate = refitter_.refit_perturbed({response, Vector()});
    if (estimate) refitter_.copy_coefficients(*estimate, coefficients);
    return estimate.has_value();
  }

 private:
  std::optional<margin::NormalScores> refit(const Sample& sample, VectorRef coefficients) {
    const std::optional<Estimate> estimate = refitter_.refit(sample);
    if (!estimate) return std::nullopt;
    refitter_.copy_coefficients(*estimate, coefficients);
    return margin::NormalScores(
        margin_.diagonal() ? compute_marginal_scores(margin_.fitted().design, *margin_.diagonal(), sample.y, *estimate)
                           : compute_innovation_scores(refitter_.likelihood(), sample.y, *estimate));
  }

  const MixedMargin& margin_;
  mixed::Refitter refitter_;
};

}  // namespace

MixedMargin::MixedMargin(FittedModel fitted, std::vector<Index> free_parameters, margin::ScoreType score_type,
                         int threads)
    : fitted_(std::move(fitted)), free_parameters_(std::move(free_parameters)), score_type_(score_type) {
  const Design& design = fitted_.design;
  if (!is_in_range(IndexMap(free_parameters_.data(), std::ssize(free_parameters_)), design.parameterization().size()))
    throw DataError(format_message("An index in free_parameters is out of range; expected 0 <= index < ",
                                   design.parameterization().size(), "."));
  if (score_type == margin::ScoreType::kMarginal) diagonal_.emplace(design.covariance_model());
  normal_scores_ =
      margin::NormalScores(diagonal_ ? compute_marginal_scores(design, *diagonal_, design.data().y, fitted_.estimate)
                                     : compute_innovations(design, fitted_.estimate, threads));
}

std::unique_ptr<margin::Influence> MixedMargin::make_influence(IndexVector term_of_row, IndexVector cluster_of_series,
                                                               int threads) const {
  return std::make_unique<MixedInfluence>(*this, std::move(term_of_row), std::move(cluster_of_series), threads);
}

margin::RefitterFactory MixedMargin::prepare_refits(int threads) const {
  return [this, starts = find_warm_starts(fitted_, threads)] {
    return std::make_unique<MixedMarginRefitter>(*this, starts);
  };
}

std::unique_ptr<margin::Simulator> MixedMargin::make_simulator() const {
  const auto& [design, estimate, reml] = fitted_;
  return margin::make_normal_simulator(design.covariance_model(), estimate, compute_marginal_means(design, estimate),
                                       score_type_);
}

}  // namespace longcop::mixed
