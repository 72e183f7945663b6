#include "longcop/joint/gof.hpp"

#include <cmath>

#include "longcop/copula/link.hpp"

namespace longcop::joint {
namespace {

using copula::Copula;

constexpr int kDegree = 4;
constexpr Index kMoments = kDegree * (kDegree + 1);

std::array<Block, kDegree + 1> evaluate_legendre(const Probability& u) {
  std::array<Block, kDegree + 1> values{Block::Ones(), 2 * u.value() - 1};
  for (int degree = 1; degree < kDegree; ++degree)
    values[degree + 1] =
        ((2.0 * degree + 1) * values[1] * values[degree] - degree * values[degree - 1]) / (degree + 1.0);
  for (int degree = 1; degree <= kDegree; ++degree) values[degree] *= std::sqrt(2.0 * degree + 1);
  return values;
}

/// The finite-difference offsets of the first normal score, the second normal score and the link.
using Shift = std::array<double, 3>;

void fill_moments(const Model& model, const Copula& copula, const Vector& etas, const Shift& shift, int threads,
                  Matrix& moments) {
  const copula::Link link(copula.family());
  const std::array copulas{copula, copula.transpose_arguments()};
  moments.resize(model.pair_count(), kMoments);
  copula::sum_over_blocks(model.pair_count(), threads, [&](Index block_start) {
    const auto load_probability = [&](std::size_t i) {
      return Probability::from_score(load_block(model.scores(i), block_start) + shift[i]);
    };
    const Copula::Theta theta = copula.prepare_theta(link.to_theta(load_block(etas, block_start) + shift[2]));
    for (Index column = 0; std::size_t conditioning : {0, 1}) {
      const auto marginal_polynomials = evaluate_legendre(load_probability(conditioning)),
                 conditional_polynomials = evaluate_legendre(copulas[conditioning].hfunc(
                     load_probability(conditioning), load_probability(1 - conditioning), theta));
      for (int k = 1; k <= kDegree; ++k) {
        for (int j = 0; j + k <= kDegree; ++j)
          store_block(marginal_polynomials[j] * conditional_polynomials[k], moments.col(column++), block_start);
      }
    }
    return 0.0;
  });
}

}  // namespace

Matrix compute_gof_moments(const Model& model, Influence& influence, const copula::Fitter& fitter,
                           const copula::Fit& fit, int threads) {
  const Matrix effects = compute_uncorrected_sandwich(model, influence, fitter, fit, threads).effects;
  const Copula copula = fitter.make_copula(fit.df);
  const Vector etas = copula::expand_levels(model.offsets(), compute_level_links(model, copula, fit));
  Matrix moments, derivatives, by_cluster = Matrix::Zero(model.cluster_count(), kMoments);
  fill_moments(model, copula, etas, {}, threads, moments);
  for (Index c = 0; c < kMoments; ++c) {
    for (Index pair = 0; pair < model.pair_count(); ++pair)
      by_cluster(model.cluster_of_pair(pair), c) += moments(pair, c);
  }
  const auto differentiate_moments = [&](const Copula& perturbed_copula, const Shift& shift, double step) {
    fill_moments(model, perturbed_copula, etas, shift, threads, derivatives);
    derivatives = (derivatives - moments) / step;
  };

  const Index coordinate_count = model.coordinate_count();
  differentiate_moments(copula, {0, 0, kScoreStep}, kScoreStep);
  for (Index c = 0; c < kMoments; ++c)
    by_cluster.col(c) += effects.leftCols(coordinate_count) * sum_by_coordinate(model, derivatives.col(c));
  if (fitter.estimates_df()) {
    differentiate_moments(fitter.make_copula(1 / (1 / *fit.df + kInverseDfStep)), {}, kInverseDfStep);
    by_cluster.noalias() += effects.col(coordinate_count) * derivatives.colwise().sum();
  }
  for (std::size_t i : {0, 1}) {
    differentiate_moments(copula, {i == 0 ? kScoreStep : 0, i == 1 ? kScoreStep : 0, 0}, kScoreStep);
    influence.add_effects(i, Vector(), derivatives, by_cluster);
  }
  return by_cluster;
}

}  // namespace longcop::joint
