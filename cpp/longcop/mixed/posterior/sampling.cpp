#include "longcop/mixed/posterior/sampling.hpp"

#include <cmath>

#include "longcop/covariance/report.hpp"
#include "longcop/math/linalg.hpp"
#include "longcop/mixed/identification.hpp"
#include "longcop/mixed/posterior/parameter_transform.hpp"
#include "longcop/mixed/search.hpp"

namespace longcop::mixed {
namespace {

/// The restricted likelihood with beta's prior and the scale left in, times the covariance parameters' prior.
class CollapsedPosterior final : public mcmc::Target {
 public:
  CollapsedPosterior(const Design& design, const ParameterTransform& transform, const Matrix& beta_prior, int threads)
      : design_(design),
        transform_(transform),
        likelihood_(design, true, threads),
        variance_count_(
            get_variance_values(design.covariance_model(), {design.parameterization().make_generic_point(), 1})
                .size()) {
    likelihood_.load({design.data().y, Vector()});
    likelihood_.set_prior(beta_prior);
  }

  double compute_value(const Vector& point, Vector* gradient) override {
    evaluated_point_ = point;
    const double log_prior = transform_.set_point(point);
    if (!std::isfinite(log_prior)) return kInfinity;
    const double value =
        likelihood_.evaluate_components(transform_.components(), transform_.scale(), gradient != nullptr);
    if (gradient && std::isfinite(value)) {
      transform_.compute_gradient(likelihood_.component_gradient(), likelihood_.log_scale_derivative(), *gradient);
      if (!gradient->allFinite()) return kInfinity;
    }
    return value - 2 * log_prior;
  }

  Index reported_value_count() const override { return design_.coefficient_count() + variance_count_; }
  Index recorded_value_count() const override { return reported_value_count() + design_.parameterization().size() + 1; }

  void record_draw(const Vector& point, Rng& rng, VectorRef values) override {
    const Index coefficient_count = design_.coefficient_count();
    if (recorded_point_.size() == 0 || recorded_point_ != point) {
      if (evaluated_point_ != point) compute_value(point, nullptr);
      recorded_point_ = point;
      likelihood_.compute_beta_distribution(transform_.scale(), beta_mean_, beta_root_);
      const covariance::Parameters estimate{transform_.compute_x(), transform_.scale()};
      covariance_values_.resize(recorded_value_count() - coefficient_count);
      covariance_values_ << get_variance_values(design_.covariance_model(), estimate), estimate.x, estimate.scale;
    }
    values << beta_mean_, covariance_values_;
    for (Index j = 0; j < coefficient_count; ++j)
      values.head(j + 1) += draw_normal(rng) * beta_root_.col(j).head(j + 1);
  }

 private:
  const Design& design_;
  ParameterTransform transform_;
  Likelihood likelihood_;
  Index variance_count_;
  Vector evaluated_point_, recorded_point_, beta_mean_, covariance_values_;
  Matrix beta_root_;
};

/// Returns starts for the modes that arise when `beta_prior` conflicts with the data, at which one variance absorbs the
/// discrepancy.
std::vector<covariance::Parameters> list_prior_conflict_starts(const Design& design, const Matrix& beta_prior) {
  const Index coefficient_count = design.coefficient_count();
  Matrix rows = beta_prior, upper = Matrix::Zero(coefficient_count + 1, coefficient_count + 1);
  update_qr_triangle(rows, upper);
  // The distance between the prior mean and the least-squares fit, in residual standard deviations.
  const double distance = upper.topLeftCorner(coefficient_count, coefficient_count)
                              .triangularView<Eigen::Upper>()
                              .solve(upper.col(coefficient_count).head(coefficient_count))
                              .norm();
  if (!(distance > 2)) return {};
  const Parameterization& parameterization = design.parameterization();
  const Vector phi = parameterization.structure().list_starts().front();
  const double least_squares_variance = std::pow(design.basis()(coefficient_count, coefficient_count), -2);
  std::vector<covariance::Parameters> points{
      {parameterization.make_point(0.5 / distance, 0.5 / distance, phi), least_squares_variance * distance * distance}};
  if (design.covariance_model().effect_count() > 0)
    points.push_back({parameterization.make_point(distance, 0.5, phi), least_squares_variance});
  if (parameterization.has_nugget())
    points.push_back({parameterization.make_point(0.5, distance, phi), least_squares_variance});
  return points;
}

/// Returns the likelihood's best optima, and a default point in case the prior moves the mode far from them.
std::vector<Estimate> list_likelihood_starts(Likelihood& likelihood) {
  const Parameterization& parameterization = likelihood.design().parameterization();
  std::vector<Estimate> points;
  const auto add_point = [&](const Vector& x) {
    if (std::isfinite(likelihood.compute_value(x, nullptr))) points.push_back(likelihood.compute_estimate());
  };
  const std::vector<Minimum> optima = search_full_sample(likelihood);
  for (const Minimum& optimum : optima) {
    if (points.size() < 4 && !is_unbounded(optimum) && optimum.value < optima.front().value + 20) add_point(optimum.x);
  }
  if (points.empty() || parameterization.size() < 30)
    add_point(parameterization.make_point(1, 0.7, parameterization.structure().list_starts().front()));
  return points;
}

}  // namespace

Posterior sample_posterior(const Design& design, const Priors& priors, const mcmc::SamplerOptions& options) {
  PriorResolver resolver(design.basis(), design.coefficient_names(), priors);
  const Matrix beta_prior = resolver.build_coefficient_rows();
  const ParameterTransform transform(design.covariance_model(), resolver);
  resolver.check_all_used({"coefficients", "variances"});
  const auto make_target = [&](int threads) -> std::unique_ptr<mcmc::Target> {
    return std::make_unique<CollapsedPosterior>(design, transform, beta_prior, threads);
  };

  auto likelihood = std::make_unique<Likelihood>(design, true, options.threads);
  const Index unidentified_count = find_flat_directions(*likelihood).cols();
  likelihood->set_reml(true);
  std::vector<Estimate> points = list_likelihood_starts(*likelihood);
  Vector likelihood_beta, likelihood_se;
  if (!points.empty()) {
    likelihood->set_point(points.front().x);
    likelihood_beta = points.front().beta;
    likelihood_se = likelihood->compute_beta_covariance().diagonal().cwiseSqrt();
  }
  likelihood.reset();

  std::vector<Vector> starts;
  for (const Estimate& point : points) starts.push_back(transform.make_start_near(point));
  for (const auto& point : list_prior_conflict_starts(design, beta_prior))
    starts.push_back(transform.make_start_near(point));
  mcmc::PosteriorApproximation approximation = mcmc::approximate_posterior(*make_target(options.threads), starts);
  if (approximation.modes.empty()) {
    throw NoMaximumError(
        "The posterior has no mode: a variance can shrink to 0 around rows that are then fitted exactly. "
        "Check that the response varies within subjects, and that any priors are in the data's units.");
  }
  return {mcmc::sample(options, std::move(approximation), make_target), unidentified_count, likelihood_beta,
          likelihood_se};
}

}  // namespace longcop::mixed
