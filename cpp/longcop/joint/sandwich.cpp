#include "longcop/joint/sandwich.hpp"

#include <algorithm>

#include "longcop/copula/link.hpp"
#include "longcop/joint/leverage.hpp"
#include "longcop/math/linalg.hpp"

namespace longcop::joint {
namespace {

using copula::Copula, copula::Stencil, copula::Terms;

/// The columns of the matrix of derivatives of each pair's log-density. The df derivatives are with respect to 1 / df.
/// Each cross-derivative with a normal score takes two columns, for the first and the second score.
enum DerivativeColumn {
  kLinkDerivative,
  kLinkCurvature,
  kLinkScoreCross,
  kDfDerivative = kLinkScoreCross + 2,
  kDfCurvature,
  kDfLinkCross,
  kDfScoreCross,
  kColumnCountWithDf = kDfScoreCross + 2
};

/// The point terms of one block of pairs, unperturbed and with each normal score increased by `kScoreStep`.
struct PerturbedTerms {
  PerturbedTerms(const Copula& copula, const Block& first_scores, const Block& second_scores) {
    const auto u = Probability::from_score(first_scores), v = Probability::from_score(second_scores);
    copula.compute_point_terms(u, v, unperturbed_terms.data());
    copula.compute_point_terms(Probability::from_score(first_scores + kScoreStep), v, perturbed_terms[0].data());
    copula.compute_point_terms(u, Probability::from_score(second_scores + kScoreStep), perturbed_terms[1].data());
  }
  Terms unperturbed_terms, perturbed_terms[2];
};

Matrix compute_pair_derivatives(const Model& model, const copula::Fitter& fitter, const copula::Fit& fit, bool with_df,
                                int threads) {
  const Copula copula = fitter.make_copula(fit.df);
  std::vector<Copula> perturbed_copulas;
  for (double sign : with_df ? std::vector{-1.0, 1.0} : std::vector<double>())
    perturbed_copulas.push_back(fitter.make_copula(1 / (1 / *fit.df + sign * kInverseDfStep)));
  const copula::Link link(copula.family());
  const Vector etas = copula::expand_levels(model.offsets(), compute_level_links(model, copula, fit));
  const std::optional<Stencil> shared_stencil =
      model.level_count() == 1 ? std::optional(Stencil(copula, link, Block::Constant(etas[0]))) : std::nullopt;

  Matrix columns(model.pair_count(), with_df ? kColumnCountWithDf : kDfDerivative);
  copula::sum_over_blocks(model.pair_count(), threads, [&](Index block_start) {
    const auto store_column = [&](int column, const Block& values) {
      store_block(values, columns.col(column), block_start);
    };
    const auto bind_log_density = [](const Copula& density_copula, const Terms& terms) {
      return [&](const Copula::Theta& theta) { return density_copula.log_density(terms.data(), theta); };
    };
    const Block first_scores = load_block(model.scores(0), block_start),
                second_scores = load_block(model.scores(1), block_start), eta = load_block(etas, block_start);
    const PerturbedTerms points(copula, first_scores, second_scores);
    const Stencil stencil = shared_stencil ? *shared_stencil : Stencil(copula, link, eta);
    const auto [value, derivative, curvature] =
        stencil.expand_to_second_order(bind_log_density(copula, points.unperturbed_terms));
    store_column(kLinkDerivative, derivative);
    store_column(kLinkCurvature, curvature);
    for (int i : {0, 1})
      store_column(
          kLinkScoreCross + i,
          (stencil.compute_derivative(bind_log_density(copula, points.perturbed_terms[i])) - derivative) / kScoreStep);
    if (!with_df) return 0.0;

    // A one-sided difference in 1 / df is accurate enough for the cross-derivatives.
    const PerturbedTerms upper_points(perturbed_copulas[1], first_scores, second_scores);
    const Stencil upper_stencil(perturbed_copulas[1], link, eta);
    const auto upper_expansion =
        upper_stencil.expand_to_second_order(bind_log_density(perturbed_copulas[1], upper_points.unperturbed_terms));
    const Block lower_log_density =
        perturbed_copulas[0].log_density(Probability::from_score(first_scores), Probability::from_score(second_scores),
                                         perturbed_copulas[0].prepare_theta(stencil.centre().values));
    store_column(kDfDerivative, (upper_expansion.value - lower_log_density) / (2 * kInverseDfStep));
    store_column(kDfCurvature,
                 (upper_expansion.value + lower_log_density - 2 * value) / (kInverseDfStep * kInverseDfStep));
    store_column(kDfLinkCross, (upper_expansion.derivative - derivative) / kInverseDfStep);
    for (int i : {0, 1}) {
      const Block df_difference =
          bind_log_density(perturbed_copulas[1], upper_points.perturbed_terms[i])(upper_stencil.centre()) -
          bind_log_density(copula, points.perturbed_terms[i])(stencil.centre());
      store_column(kDfScoreCross + i, (df_difference - upper_expansion.value + value) / (kScoreStep * kInverseDfStep));
    }
    return 0.0;
  });
  for (Index level = 0; level < model.level_count(); ++level) {
    if (fit.theta_on_boundary[level])
      columns.middleRows(model.offsets()[level], model.offsets()[level + 1] - model.offsets()[level]).setZero();
  }
  return columns;
}

/// Returns the negative Hessian of the copula log-likelihood.
Matrix compute_information(const Model& model, const Matrix& columns, Index parameter_count) {
  const Index coordinate_count = model.coordinate_count();
  Matrix hessian = Matrix::Zero(parameter_count, parameter_count);
  hessian.topLeftCorner(coordinate_count, coordinate_count) = model.compute_gram(columns.col(kLinkCurvature));
  if (columns.cols() == kColumnCountWithDf) {
    hessian.col(coordinate_count) << sum_by_coordinate(model, columns.col(kDfLinkCross)),
        columns.col(kDfCurvature).sum();
    hessian.row(coordinate_count) = hessian.col(coordinate_count).transpose().eval();
  }
  return -hessian;
}

/// Returns each cluster's contribution to the gradient of the copula log-likelihood, plus its first-order effect on
/// that gradient through the margins' estimates.
Matrix compute_cluster_gradients(const Model& model, Influence& influence, const Matrix& columns,
                                 Index parameter_count) {
  const Index coordinate_count = model.coordinate_count();
  const bool with_df = columns.cols() == kColumnCountWithDf;
  Matrix gradients = Matrix::Zero(model.cluster_count(), parameter_count);
  model.for_each_pair([&](Index pair, Index level, Index cluster) {
    if (with_df) gradients(cluster, coordinate_count) += columns(pair, kDfDerivative);
    if (!model.is_regression()) gradients(cluster, level) += columns(pair, kLinkDerivative);
    for (Index j = 0; j < model.rows().cols(); ++j)
      gradients(cluster, j) += columns(pair, kLinkDerivative) * model.rows()(level, j);
  });
  const bool has_separate_levels = !model.is_regression() && coordinate_count > 1;
  Matrix dense_derivatives(model.pair_count(), (has_separate_levels ? 0 : coordinate_count) + with_df);
  for (std::size_t i : {0, 1}) {
    const auto cross_derivatives = columns.col(kLinkScoreCross + i);
    for (Index j = 0; !has_separate_levels && j < coordinate_count; ++j)
      dense_derivatives.col(j) =
          model.is_regression()
              ? Vector(cross_derivatives.cwiseProduct(copula::expand_levels(model.offsets(), model.rows().col(j))))
              : Vector(cross_derivatives);
    if (with_df) dense_derivatives.rightCols(1) = columns.col(kDfScoreCross + i);
    influence.add_effects(i, cross_derivatives.head(has_separate_levels ? model.pair_count() : 0), dense_derivatives,
                          gradients.leftCols(coordinate_count + with_df));
  }
  return gradients;
}

}  // namespace

Vector compute_level_links(const Model& model, const Copula& copula, const copula::Fit& fit) {
  const copula::Link link(copula.family());
  const Vector etas = model.is_regression() ? Vector(model.rows() * fit.position)
                                            : fit.theta.unaryExpr([&](double theta) { return link.to_link(theta); });
  return etas.cwiseMax(-1e6);
}

Vector sum_by_coordinate(const Model& model, const VectorView& link_derivatives) {
  const Vector by_level = copula::sum_by_level(model.offsets(), link_derivatives);
  return model.is_regression() ? Vector(model.rows().transpose() * by_level) : by_level;
}

Sandwich compute_uncorrected_sandwich(const Model& model, Influence& influence, const copula::Fitter& fitter,
                                      const copula::Fit& fit, int threads) {
  model.validate_fit(fit);
  const Index parameter_count = model.coordinate_count() + fitter.estimates_df();
  const Matrix columns =
      compute_pair_derivatives(model, fitter, fit, fitter.estimates_df() && !fit.df_on_boundary, threads);
  const Matrix derivatives = compute_cluster_gradients(model, influence, columns, parameter_count);

  // A separate level on its boundary has zero information. A regression only approaches a boundary, so a small positive
  // eigenvalue remains and the threshold must be larger.
  const auto [eigenvalues, eigenvectors] = compute_eigensystem(compute_information(model, columns, parameter_count));
  const bool is_near_boundary = model.is_regression() && fit.theta_on_boundary.any();
  const Index fixed_count = (eigenvalues.array() <= (is_near_boundary ? 1e-3 : 1e-12)).count(),
              free_count = parameter_count - fixed_count;
  const Matrix root =
      eigenvectors.rightCols(free_count) * eigenvalues.tail(free_count).cwiseSqrt().cwiseInverse().asDiagonal();
  const Matrix standardised_derivatives = derivatives * root;
  return {standardised_derivatives * root.transpose(), eigenvectors.leftCols(fixed_count),
          standardised_derivatives.squaredNorm() + static_cast<double>(fixed_count)};
}

Sandwich compute_sandwich(const Model& model, Influence& influence, const copula::Fitter& fitter,
                          const copula::Fit& fit, int threads) {
  Sandwich sandwich = compute_uncorrected_sandwich(model, influence, fitter, fit, threads);
  correct_leverage(model, sandwich.effects);
  return sandwich;
}

}  // namespace longcop::joint
