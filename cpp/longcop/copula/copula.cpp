#include "longcop/copula/copula.hpp"

#include <cmath>

#include "longcop/copula/moments.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::copula {
namespace {

/// Within this distance of independence, theta is treated as independence: division by theta is unsafe, and the results
/// are identical.
constexpr double kIndependenceTolerance = 1e-100;
/// The maximum magnitude of theta. At this value, tau is 1 to double precision.
constexpr double kMaxTheta = 1e18;

/// The normal scores that replace u = 0 and u = 1 when a limit is evaluated.
constexpr double kLimitScore = 1e10, kExtremeLimitScore = 1e20;

Probability reflect_if(const Probability& u, bool is_reflected) { return is_reflected ? u.complement() : u; }

Probability clamp_score(const Probability& u, double max_score) {
  return Probability::from_score(u.score().min(max_score).max(-max_score));
}

/// Returns `interior` in the lanes where `interior_margin` is positive, and `fallback` in the others.
Probability select_probability(const Block& interior_margin, const Probability& interior, const Probability& fallback) {
  const Probability interior_tails = interior.with_tails(), fallback_tails = fallback.with_tails();
  return Probability::from_tails(
      where(interior_margin > 0, interior_tails.value(), fallback_tails.value()),
      where(interior_margin > 0, interior_tails.complement().value(), fallback_tails.complement().value()));
}

}  // namespace

Copula::Copula(const std::string& family, int rotation, std::optional<double> df)
    : name_(family), reflect_u_(rotation == 90 || rotation == 180), reflect_v_(rotation == 180 || rotation == 270) {
  const FamilyEntry& entry = find_family(family);
  if (rotation != 0 && !reflect_u_ && !reflect_v_) {
    throw ModelError(format_message("rotation must be 0, 90, 180 or 270, not ", rotation, "."));
  }
  if (rotation != 0 && !entry.is_rotatable) {
    throw ModelError(
        format_message("The ", family, " copula takes no rotation: a negative theta gives negative dependence."));
  }
  if (entry.has_df != df.has_value()) {
    throw ModelError(
        format_message("The ", family, " copula ", df ? "has no" : "requires", " degrees of freedom, df."));
  }
  family_ = entry.make(df.value_or(kNaN));
}

Copula Copula::transpose_arguments() const {
  Copula transpose = *this;
  std::swap(transpose.reflect_u_, transpose.reflect_v_);
  return transpose;
}

void Copula::check_theta(double theta) const {
  const auto [lower, upper, is_lower_closed] = family_->theta_range();
  if (std::abs(theta) > kMaxTheta)
    throw ModelError(format_message("theta is ", theta, "; the limit is ", kMaxTheta, " in magnitude."));
  if ((theta > lower || (is_lower_closed && theta == lower)) && theta < upper) return;
  throw with_options(
      ModelError(format_message(
          "The ", name_, " copula's theta must lie in ", is_lower_closed ? "[" : "(", lower, ", ", upper, "), not ",
          theta, ".", is_lower_closed && theta < lower ? " For negative dependence, use rotation=90 or 270." : "")),
      {{"rotation", 90}});
}

Block Copula::compute_dependence_strength(const Block& theta) const {
  const auto independence_theta = family_->independent_theta();
  return independence_theta ? Block((theta - *independence_theta).abs() - kIndependenceTolerance)
                            : Block(Block::Ones());
}

Copula::Theta Copula::prepare_theta(const Block& theta) const {
  return {theta, family_->compute_theta_terms(theta), compute_dependence_strength(theta).minCoeff() <= 0};
}

void Copula::compute_point_terms(const Probability& u, const Probability& v, Block* terms) const {
  if (!reflect_u_ && !reflect_v_) return family_->compute_point_terms(u, v, terms);
  family_->compute_point_terms(reflect_if(u, reflect_u_), reflect_if(v, reflect_v_), terms);
}

Block Copula::log_density(const Block* point_terms, const Theta& theta) const {
  if (!theta.has_independence) return family_->log_density(point_terms, theta.terms);
  return where(compute_dependence_strength(theta.values) <= 0, 0.0, family_->log_density(point_terms, theta.terms));
}

Block Copula::log_density(const Probability& u, const Probability& v, const Theta& theta) const {
  const auto evaluate_at = [&](const Probability& u_probability, const Probability& v_probability) {
    Terms terms;
    compute_point_terms(u_probability, v_probability, terms.data());
    return log_density(terms.data(), theta);
  };
  const Block interior_margin = u.compute_edge_distance().min(v.compute_edge_distance());
  if (interior_margin.minCoeff() > 0) return evaluate_at(u, v);
  // The limit is infinite in the lanes where the log-density differs between `kLimitScore` and `kExtremeLimitScore`.
  const Block limit = evaluate_at(clamp_score(u, kLimitScore), clamp_score(v, kLimitScore));
  const Block limit_change =
      evaluate_at(clamp_score(u, kExtremeLimitScore), clamp_score(v, kExtremeLimitScore)) - limit;
  return where(interior_margin > 0, evaluate_at(u, v),
               where(limit_change.abs() < 1e-12, limit, limit_change * kInfinity));
}

Block Copula::cdf(const Probability& u, const Probability& v, const Theta& theta) const {
  const Block u_value = u.value(), v_value = v.value();
  const Block interior_margin =
      u.compute_edge_distance().min(v.compute_edge_distance()).min(compute_dependence_strength(theta.values));
  const auto prepare_argument = [&](const Probability& p, bool is_reflected) {
    return reflect_if(interior_margin.minCoeff() > 0
                          ? p
                          : select_probability(interior_margin, p, Probability::from_value(Block::Constant(0.5))),
                      is_reflected);
  };
  Block mass = family_->cdf(prepare_argument(u, reflect_u_), prepare_argument(v, reflect_v_), theta.values);
  if (reflect_u_) mass = reflect_if(v, reflect_v_).value() - mass;
  if (reflect_v_) mass = u_value - mass;
  // Rounding can violate the Frechet bounds, so clamp to them. On the edges of the unit square, every copula equals u
  // v.
  return where(interior_margin > 0, mass.max(u_value + v_value - 1).max(0.0).min(u_value).min(v_value),
               u_value * v_value);
}

Probability Copula::evaluate_conditional(Conditional function, const Probability& u, const Probability& v,
                                         const Theta& theta) const {
  const auto evaluate_given = [&](const Probability& conditioning_probability) {
    const Probability unrotated =
        (*family_.*function)(reflect_if(conditioning_probability, reflect_u_), reflect_if(v, reflect_v_), theta.values);
    return reflect_if(unrotated, reflect_v_);
  };
  Probability result = evaluate_given(u);
  if (u.compute_edge_distance().minCoeff() <= 0)
    result = select_probability(u.compute_edge_distance(), result, evaluate_given(clamp_score(u, kExtremeLimitScore)));
  if (theta.has_independence || v.compute_edge_distance().minCoeff() <= 0) {
    result = select_probability(v.compute_edge_distance().min(compute_dependence_strength(theta.values)), result, v);
  }
  return result;
}

Probability Copula::hfunc(const Probability& u, const Probability& v, const Theta& theta) const {
  return evaluate_conditional(&Family::hfunc, u, v, theta);
}

Probability Copula::hinv(const Probability& u, const Probability& p, const Theta& theta) const {
  return evaluate_conditional(&Family::hinv, u, p, theta);
}

double Copula::compute_measure(Measure measure, double theta) const {
  if (compute_dependence_strength(Block::Constant(theta))[0] <= 0) return 0;
  switch (measure) {
    case Measure::kTau:
      return sign() * family_->tau(theta);
    case Measure::kSpearman:
      return sign() * family_->spearman(theta);
    case Measure::kTailLower:
      return family_->tail_dependence(theta, reflect_u_, reflect_v_);
    case Measure::kTailUpper:
      return family_->tail_dependence(theta, !reflect_u_, !reflect_v_);
    case Measure::kScoreCorrelation:
      return sign() * compute_score_correlation(*family_, theta);
  }
  return kNaN;
}

double Copula::theta_from_tau(double tau) const {
  if (!(std::abs(tau) < 1)) throw ModelError(format_message("tau must lie in (-1, 1), not ", tau, "."));
  if (sign() * tau < 0 && family_->theta_range().lower_closed) {
    throw with_options(ModelError(format_message("At this rotation the ", name_, " copula cannot have tau = ", tau,
                                                 ". Use rotation=", tau < 0 ? "90 or 270." : "0 or 180.")),
                       {{"rotation", tau < 0 ? 90 : 0}});
  }
  return family_->theta_from_tau(sign() * tau + 0.0);
}

}  // namespace longcop::copula
