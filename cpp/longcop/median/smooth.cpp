#include "longcop/median/smooth.hpp"

#include <cmath>

#include "longcop/mcmc/sampler.hpp"
#include "longcop/median/report.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop::median {
namespace {

/// The number of initial points in the search for the posterior mode.
constexpr Index kStartCount = 6;
/// The limit on rows times draws for a run whose length is not specified.
constexpr Index kMaxWork = 400'000'000;
/// The standard deviation of the perturbation of each shape coordinate in those points.
constexpr double kStartJitter = 0.7;
/// The mean acceptance probability to which the Hamiltonian step size is adapted.
constexpr double kSmoothTargetAcceptance = 0.75;

class SmoothPosterior final : public mcmc::Target {
 public:
  SmoothPosterior(const Design& design, const ParameterTransform& transform)
      : design_(design),
        transform_(transform),
        likelihood_(design),
        recorder_(design),
        parameters_(Vector::Zero(design.layout.size())) {}

  /// Tied responses would attract the mode search to a spike in the density. The seed is fixed, so all chains start
  /// from the same latent responses, which then diverge under sampling.
  void randomize_responses() {
    Rng rng(1);
    likelihood_.randomize_responses(rng);
  }

  double compute_value(const Vector& position, Vector* gradient) override {
    const double log_prior = transform_.set_point(position, parameters_);
    if (!std::isfinite(log_prior)) return kInfinity;
    const double log_likelihood = likelihood_.compute_value(parameters_, gradient ? &parameter_gradient_ : nullptr);
    if (gradient && std::isfinite(log_likelihood)) {
      transform_.compute_gradient(parameters_, parameter_gradient_, *gradient);
      if (!(*gradient *= -2).allFinite()) return kInfinity;
    }
    return -2 * (log_prior + log_likelihood);
  }

  /// Each row's log-density is not differentiable at 0. Central differences over about one standard error capture the
  /// curvature that these points contribute.
  Matrix compute_hessian(const Vector& position, const Vector&, const Box&) override {
    const double step = 1 / std::sqrt(static_cast<double>(design_.row_count()));
    Matrix columns(position.size(), position.size());
    Vector forward_gradient, backward_gradient;
    for (Index i = 0; i < position.size(); ++i) {
      check_interrupt();
      const Vector displacement = step * Vector::Unit(position.size(), i);
      if (!std::isfinite(compute_value(position + displacement, &forward_gradient) +
                         compute_value(position - displacement, &backward_gradient)))
        return Matrix::Constant(position.size(), position.size(), kNaN);
      columns.col(i) = (forward_gradient - backward_gradient) / (2 * step);
    }
    return (columns + columns.transpose()) / 2;
  }

  /// Where the density is not differentiable, the energy error decreases slowly with the step size, so a higher target
  /// would gain little.
  double target_acceptance() const override { return kSmoothTargetAcceptance; }

  Index recorded_value_count() const override { return recorder_.recorded_value_count(); }
  Index reported_value_count() const override { return recorder_.reported_value_count(); }
  void record_draw(const Vector& position, Rng&, VectorRef values) override {
    transform_.set_point(position, parameters_);
    recorder_.record_draw(parameters_, values);
  }

  bool update_latent(mcmc::State& state, Rng& rng) override {
    if (!design_.is_rounded() && !design_.specification.outliers) return false;
    transform_.set_point(state.position, parameters_);
    if (design_.specification.outliers) likelihood_.update_outliers(parameters_, rng);
    if (design_.is_rounded()) likelihood_.update_responses(parameters_, 1, rng);
    state.value = compute_value(state.position, nullptr);
    return true;
  }

 private:
  const Design& design_;
  ParameterTransform transform_;
  Likelihood likelihood_;
  DrawRecorder recorder_;
  Vector parameters_, parameter_gradient_;
};

/// Returns the initial points of the mode search. The likelihood is multimodal in the error distribution's shape, so
/// the coefficients of the median and of the log scale are not perturbed.
std::vector<Vector> generate_starts(const Design& design, const ParameterTransform& transform) {
  std::vector<Vector> starts(kStartCount, transform.compute_start());
  Rng rng(1);
  for (Index i = 1; i < kStartCount; ++i) {
    for (Index j = design.layout.coefficient_count + design.layout.scale_count; j < transform.size(); ++j)
      starts[i][j] += kStartJitter * draw_normal(rng);
  }
  return starts;
}

}  // namespace

mcmc::Draws sample_smooth(const Design& design, const ParameterTransform& transform,
                          const mcmc::SamplerOptions& options) {
  const auto make_target = [&](int) -> std::unique_ptr<mcmc::Target> {
    auto target = std::make_unique<SmoothPosterior>(design, transform);
    target->randomize_responses();
    return target;
  };
  mcmc::PosteriorApproximation approximation =
      mcmc::approximate_nonsmooth_posterior(*make_target(1), generate_starts(design, transform));
  if (approximation.modes.empty()) throw DataError(kNoStartMessage);
  mcmc::SamplerOptions bounded_options = options;
  bounded_options.max_draws = std::min(options.max_draws, kMaxWork / design.row_count());
  return mcmc::sample(bounded_options, std::move(approximation), make_target);
}

double compute_smooth_deviance(const Design& design, const ParameterTransform& transform, const Vector& position,
                               Index repeat_count, Vector& gradient) {
  SmoothPosterior target(design, transform);
  // Each repetition uses a different point, so that no cached value is reused.
  for (Index i = 1; i < repeat_count; ++i)
    target.compute_value(position.array() + 1e-9 * static_cast<double>(i), &gradient);
  return target.compute_value(position, &gradient);
}

}  // namespace longcop::median
