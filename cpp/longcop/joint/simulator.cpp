#include "longcop/joint/simulator.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/math/chebyshev.hpp"

#include "longcop/math/linalg.hpp"
#include "longcop/panel/row_order.hpp"
#include "longcop/runtime/exceptions.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop::joint {
namespace {

using copula::Copula;

Simulator::MarginSimulators make_margin_simulators(const Model& model) {
  Simulator::MarginSimulators simulators;
  for (const auto& margin : model.margins()) simulators.push_back(margin->make_simulator());
  return simulators;
}

/// Returns the correlation of the normal scores at each `theta`. Each value needs a quadrature but is smooth in tau, so
/// more than `kNodes` values are interpolated by a Chebyshev series.
Vector compute_score_correlations(const copula::Copula& copula, const Vector& theta) {
  constexpr Index kNodes = 24;
  const auto compute_exact_correlation = [&](double level_theta) {
    return check_interrupt(), copula.compute_measure(copula::Measure::kScoreCorrelation, level_theta);
  };
  const copula::Family& family = copula.family();
  const Vector tau = theta.unaryExpr([&](double level_theta) { return family.tau(level_theta); });
  const double midpoint = (tau.maxCoeff() + tau.minCoeff()) / 2, half_width = tau.maxCoeff() - midpoint;
  if (theta.size() <= kNodes || half_width == 0) return theta.unaryExpr(compute_exact_correlation);
  const Vector chebyshev_coefficients = chebyshev::interpolate(
      chebyshev::compute_nodes(kNodes)
          .unaryExpr([&](double node) {
            return compute_exact_correlation(family.theta_from_tau(midpoint + half_width * node));
          })
          .eval());
  Vector values(theta.size());
  for (Index block_start = 0; block_start < values.size(); block_start += kBlockSize)
    store_block(chebyshev::evaluate(chebyshev_coefficients, (load_block(tau, block_start) - midpoint) / half_width),
                values, block_start);
  return values;
}

}  // namespace

Simulator::Simulator(MarginSimulators margins, PairIndex pairs, copula::Copula copula, const Vector& theta)
    : margins_(std::move(margins)), pairs_(std::move(pairs)), copula_(std::move(copula)) {
  std::vector<Index> row_counts;
  for (const auto& margin : margins_) row_counts.push_back(margin->row_count());
  pairs_.validate(row_counts);
  if (theta.size() != pairs_.level_count())
    throw DataError(format_message("theta has length ", theta.size(), "; expected ", pairs_.level_count(),
                                   ", one value per level."));
  const IndexMap offsets = as_map(pairs_.level_offsets);
  theta_ = copula::expand_levels(offsets, theta);
  for (std::size_t i = 0; i < margins_.size() && coupling_.size() == 0; ++i) {
    if (const auto* roots = margins_[i]->correlation_roots())
      solve_coupling(copula::expand_levels(offsets, compute_score_correlations(copula_, theta)), i, roots->schedule());
  }
}

Simulator::Simulator(const Model& model, copula::Copula copula, const Vector& theta)
    : Simulator(make_margin_simulators(model), model.pairs(), std::move(copula), theta) {}

void Simulator::solve_coupling(const Vector& target_correlations, std::size_t outcome_index,
                               const panel::SeriesIndex& schedule) {
  coupling_ = achieved_correlations_ = target_correlations;
  const IndexVector pair_series = schedule.list_row_series()(pairs_.rows[outcome_index]);
  const panel::RowOrder by_series = panel::order_rows(as_map(pair_series));
  for (Index series = 0; series + 1 < by_series.offsets.size(); ++series) {
    check_interrupt();
    const Index first_pair = by_series.offsets[series], pair_count = by_series.offsets[series + 1] - first_pair;
    const IndexVector pairs = by_series.rows.segment(first_pair, pair_count);
    Matrix root_product = Matrix::Ones(pair_count, pair_count);
    for (std::size_t i = 0; i < margins_.size(); ++i) {
      const auto* roots = margins_[i]->correlation_roots();
      root_product.array() *=
          (roots ? roots->extract_block(pairs_.rows[i](pairs)) : Matrix(Matrix::Identity(pair_count, pair_count)))
              .array();
    }
    Vector coupling = coupling_(pairs);
    if (Matrix factor = root_product; compute_cholesky_in_place(factor)) solve_cholesky(factor, coupling);
    // The target is unattainable if the margins' serial correlations differ too much.
    constexpr double kMaxCoupling = 1 - 1e-9;
    coupling_(pairs) = coupling = coupling.cwiseMin(kMaxCoupling).cwiseMax(-kMaxCoupling);
    achieved_correlations_(pairs) = (root_product * coupling).eval();
  }
}

Simulator::Draw Simulator::draw(Rng& rng) const {
  std::vector<Vector> scores;
  for (const auto& margin : margins_) scores.push_back(margin->draw_white_noise(rng));
  const bool is_coupled = coupling_.size() > 0;
  if (is_coupled) {
    const auto coupling = coupling_.array();
    pairs_.scatter_to_rows(1,
                           coupling * pairs_.gather_to_pairs(0, scores[0]).array() +
                               (1 - coupling.square()).sqrt() * pairs_.gather_to_pairs(1, scores[1]).array(),
                           scores[1]);
    for (std::size_t i = 0; i < margins_.size(); ++i) {
      if (const auto* roots = margins_[i]->correlation_roots()) scores[i] = roots->correlate(scores[i]);
    }
  }

  const Vector first_scores = pairs_.gather_to_pairs(0, scores[0]),
               gaussian_second_scores = pairs_.gather_to_pairs(1, scores[1]);
  Vector second_scores(first_scores.size());
  Copula::Theta theta;
  for (Index block_start = 0; block_start < second_scores.size(); block_start += kBlockSize) {
    if (block_start == 0 || pairs_.level_count() > 1) theta = copula_.prepare_theta(load_block(theta_, block_start));
    const Block z = load_block(first_scores, block_start),
                r = is_coupled ? load_block(achieved_correlations_, block_start) : Block::Zero();
    const Block independent_scores =
        (load_block(gaussian_second_scores, block_start) - r * z) / (1 - r.square()).sqrt();
    store_block(copula_.hinv(Probability::from_score(z), Probability::from_score(independent_scores), theta).score(),
                second_scores, block_start);
  }

  Draw result;
  if (is_coupled && (second_scores - gaussian_second_scores).lpNorm<Eigen::Infinity>() > 1e-6)
    result.exact_second_response = margins_[1]->to_response(scores[1]);
  pairs_.scatter_to_rows(1, second_scores, scores[1]);
  for (std::size_t i = 0; i < margins_.size(); ++i) result.y.push_back(margins_[i]->to_response(std::move(scores[i])));
  return result;
}

}  // namespace longcop::joint
