#include "longcop/copula/regression.hpp"

#include <cmath>

#include "longcop/copula/link.hpp"
#include "longcop/math/linalg.hpp"
#include "longcop/optimize/minimize.hpp"

namespace longcop::copula {
namespace {

/// An eigenvalue below `kRankTolerance` times the largest defines a null direction. A level is unidentified if its
/// row's projection onto those directions exceeds `kNullProjectionTolerance`.
constexpr double kRankTolerance = 1e-10, kNullProjectionTolerance = 1e-6;
/// The limits on the initial tau, which keep it away from the boundary.
constexpr double kMinPositiveStartTau = 0.05, kMaxStartTau = 0.99;
/// The bound on each scaled coefficient.
constexpr double kMaxCoefficient = 1e4;

/// -2 times the log-likelihood, as a function of the coefficients divided by `coefficient_scale`.
class Deviance final : public Objective {
 public:
  Deviance(const Copula& copula, const Sample& sample, double coefficient_scale, int threads)
      : copula_(copula),
        link_(copula.family()),
        sample_(sample),
        coefficient_scale_(coefficient_scale),
        points_(copula, sample.pairs, threads),
        derivatives_(sample.pairs.u.size()),
        curvatures_(derivatives_.size()) {}

  double compute_value(const Vector& x, Vector* gradient) override {
    const Vector etas = expand_levels(sample_.offsets, sample_.design_matrix * (coefficient_scale_ * x));
    const double llf = points_.compute_sum([&](Index start_index, const Block* terms) -> Block {
      const auto evaluate_log_density = [&](const Copula::Theta& theta) { return copula_.log_density(terms, theta); };
      if (!gradient) return evaluate_log_density(copula_.prepare_theta(link_.to_theta(load_block(etas, start_index))));
      const auto [value, derivative, curvature] =
          Stencil(copula_, link_, load_block(etas, start_index)).expand_to_second_order(evaluate_log_density);
      const Block weights =
          sample_.pairs.weights.size() > 0 ? load_block(sample_.pairs.weights, start_index) : Block::Ones();
      store_block(weights * derivative, derivatives_, start_index);
      store_block(weights * curvature, curvatures_, start_index);
      return value;
    });
    if (gradient) {
      *gradient =
          -2 * coefficient_scale_ * sample_.design_matrix.transpose() * sum_by_level(sample_.offsets, derivatives_);
      cached_point_ = x;
    }
    return std::isfinite(llf) ? -2 * llf : kInfinity;
  }

  Matrix compute_hessian(const Vector& x, const Vector&, const Box&) override {
    if (Vector gradient; cached_point_.size() == 0 || cached_point_ != x) compute_value(x, &gradient);
    const Matrix weighted_design =
        (-2 * coefficient_scale_ * coefficient_scale_ * sum_by_level(sample_.offsets, curvatures_)).asDiagonal() *
        sample_.design_matrix;
    return sample_.design_matrix.transpose() * weighted_design;
  }

 private:
  const Copula& copula_;
  Link link_;
  const Sample& sample_;
  double coefficient_scale_;
  PointTerms points_;
  Vector derivatives_, curvatures_, cached_point_;
};

/// Sets `fit.null_space`, and sets theta to NaN for unidentified levels. A resample may contain no pair that is
/// informative about some coefficients or levels.
void mark_unidentified(const Sample& sample, Fit& fit) {
  const Matrix weighted_design = sum_by_level(sample.offsets, sample.pairs.weights).asDiagonal() * sample.design_matrix;
  const auto [values, vectors] = compute_eigensystem(sample.design_matrix.transpose() * weighted_design);
  const auto null_space = vectors.leftCols((values.array() < kRankTolerance * values.maxCoeff()).count());
  if (null_space.cols() == 0) return;
  fit.null_space = null_space;
  fit.theta =
      ((sample.design_matrix * null_space).rowwise().norm().array() > kNullProjectionTolerance).select(kNaN, fit.theta);
}

}  // namespace

Fit make_constant_start(const Copula& copula, const Sample& sample, double theta) {
  const Family& family = copula.family();
  const double min_tau = family.theta_range().lower_closed ? kMinPositiveStartTau : -kMaxStartTau;
  const double eta =
      Link(family).to_link(family.approximate_theta_from_tau(std::clamp(family.tau(theta), min_tau, kMaxStartTau)));
  const Vector pair_counts =
      (sample.offsets.tail(sample.level_count()) - sample.offsets.head(sample.level_count())).cast<double>();
  Fit initial_fit(0, std::nullopt);
  initial_fit.position = sample.design_matrix.transpose() * pair_counts * (eta / pair_counts.sum());
  return initial_fit;
}

void fit_regression(const Copula& copula, const Sample& sample, int threads, const Fit& initial_fit, Fit& fit) {
  const Link link(copula.family());
  const double coefficient_scale = link.get_step_unit(Block::Constant(initial_fit.position.norm()))[0];
  Deviance deviance(copula, sample, coefficient_scale, threads);
  const Vector bound = Vector::Constant(sample.design_matrix.cols(), kMaxCoefficient);
  const Minimum minimum = minimize(deviance, {-bound, bound}, initial_fit.position / coefficient_scale);
  fit.position = coefficient_scale * minimum.x;
  fit.theta = link.to_thetas(sample.design_matrix * fit.position);
  fit.llf = -minimum.value / 2;
  fit.theta_on_boundary = fit.theta.array().unaryExpr([&](double theta) { return link.is_on_boundary(theta); });
  // The likelihood is not differentiable where theta is clamped, so the convergence test can fail there.
  fit.converged = minimum.converged || link.is_at_limit(fit.theta.cwiseAbs().maxCoeff());
  if (sample.pairs.weights.size() > 0) mark_unidentified(sample, fit);
}

}  // namespace longcop::copula
