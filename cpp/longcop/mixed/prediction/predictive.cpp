#include "longcop/mixed/prediction/predictive.hpp"

#include <cmath>

#include "longcop/covariance/cholesky.hpp"
#include "longcop/covariance/prediction/latent.hpp"
#include "longcop/math/normal_mixture.hpp"
#include "longcop/mixed/residuals.hpp"
#include "longcop/runtime/interrupt.hpp"
#include "longcop/runtime/parallel.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::mixed {
namespace {

/// Returns the components of each of `draws`. Throws unless `targets` are valid under all of them.
std::vector<Components> make_checked_components(const Design& design, const std::vector<Estimate>& draws,
                                                const Targets& targets) {
  std::vector<Components> draw_components;
  for (const Estimate& draw : draws) draw_components.push_back(design.parameterization().to_components(draw.x));
  Vector min_phi = draw_components.front().phi;
  for (const Components& components : draw_components) min_phi = min_phi.cwiseMin(components.phi);
  check_targets(design, min_phi, targets);
  return draw_components;
}

void fill_residuals(const Design& design, const covariance::TargetBatch& batch, const Vector& beta, Vector& residuals) {
  const Index first_row = batch.visit_count() > 0 ? design.first_row(batch.subject) : 0;
  residuals = design.data().y.segment(first_row, batch.visit_count()) -
              design.data().x.middleRows(first_row, batch.visit_count()).lazyProduct(beta);
}

}  // namespace

Matrix compute_predictive_quantiles(const Design& design, const std::vector<Estimate>& draws, const Targets& targets,
                                    const Vector& probabilities, int threads) {
  const std::vector<Components> draw_components = make_checked_components(design, draws, targets);
  const std::vector<Index> offsets = compute_batch_offsets(design.covariance_model(), targets, 2048, 64);
  Matrix quantiles(targets.size(), probabilities.size());
  parallel_for(std::ssize(offsets) - 1, threads, [&](Index batch_index) {
    const covariance::TargetBatch batch(design.covariance_model(), targets, offsets[batch_index],
                                        offsets[batch_index + 1]);
    covariance::ConditionalMoments moments(design.covariance_model());
    Matrix means(draws.size(), batch.size()), standard_deviations(means.rows(), means.cols());
    Vector residuals;
    for (Index d = 0; d < means.rows(); ++d) {
      if (d % 8 == 0) check_interrupt();
      const Components& components = draw_components[d];
      fill_residuals(design, batch, draws[d].beta, residuals);
      moments.condition(components, batch, residuals);
      for (Index i = 0; i < batch.size(); ++i) {
        means(d, i) = targets.x.row(batch.begin + i).dot(draws[d].beta) + moments.conditional_means(0, i);
        const double variance =
            moments.variance[i] + components.white_variance * std::pow(components.ratios[batch.groups[i]], 2);
        standard_deviations(d, i) = std::sqrt(draws[d].scale * std::max(variance, 1e-20));
      }
    }
    for (Index i = 0; i < batch.size(); ++i) {
      check_interrupt();
      for (Index j = 0; j < probabilities.size(); ++j)
        quantiles(batch.begin + i, j) =
            compute_normal_mixture_quantile(means.col(i), standard_deviations.col(i), probabilities[j]);
    }
  });
  return quantiles;
}

Matrix draw_latent(const Design& design, const std::vector<Estimate>& draws, const Targets& targets, std::uint64_t seed,
                   int threads) {
  const std::vector<Components> components = make_checked_components(design, draws, targets);
  const std::vector<covariance::TargetBatch> batches = make_subject_batches(design.covariance_model(), targets);
  Matrix values(targets.size(), draws.size());
  parallel_for_streams(values.cols(), seed, threads, [&] {
    return [&, sampler = std::make_shared<covariance::LatentSampler>(design.covariance_model())](Index draw_index,
                                                                                                 Rng& rng) {
      sampler->set_components(components[draw_index]);
      const double sigma = std::sqrt(draws[draw_index].scale);
      Vector residuals;
      for (const covariance::TargetBatch& batch : batches) {
        if ((&batch - batches.data()) % 64 == 0) check_interrupt();
        fill_residuals(design, batch, draws[draw_index].beta, residuals);
        sampler->draw(batch, residuals /= sigma, rng, values.col(draw_index).segment(batch.begin, batch.size()));
      }
      values.col(draw_index) *= sigma;
      values.col(draw_index).noalias() += targets.x * draws[draw_index].beta;
    };
  });
  return values;
}

Matrix compute_subject_log_likelihoods(const Design& design, const std::vector<Estimate>& draws, int threads) {
  Matrix values(design.series_count(), draws.size());
  parallel_for(values.cols(), threads, [&](Index draw_index) {
    Vector residuals =
        (design.data().y - compute_marginal_means(design, draws[draw_index])) / std::sqrt(draws[draw_index].scale);
    const double log_normalizer = std::log(2 * kPi * draws[draw_index].scale);
    for_each_factor(
        design.covariance_model(), design.parameterization().to_components(draws[draw_index].x), 1,
        [&](Index, Index subject, const covariance::SeriesCholesky& factor) {
          auto subject_residuals = residuals.segment(design.first_row(subject), design.visit_count(subject));
          factor.whiten(subject_residuals);
          values(subject, draw_index) =
              -factor.compute_log_determinant() -
              (subject_residuals.squaredNorm() + log_normalizer * static_cast<double>(subject_residuals.size())) / 2;
        });
  });
  return values;
}

}  // namespace longcop::mixed
