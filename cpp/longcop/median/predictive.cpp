#include "longcop/median/predictive.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/covariance/cholesky.hpp"
#include "longcop/covariance/prediction/latent.hpp"
#include "longcop/math/probability.hpp"
#include "longcop/median/likelihood.hpp"
#include "longcop/runtime/interrupt.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::median {
namespace {

/// Calls `body(d, likelihood)` for each column d of `draws`, where `likelihood` is a per-thread workspace.
void for_each_draw(const Design& design, const MatrixView& draws, int threads,
                   const std::function<void(Index, Likelihood&)>& body) {
  std::atomic<Index> next_draw = 0;
  run_on_threads(std::min<Index>(threads, draws.cols()), [&] {
    Likelihood likelihood(design);
    likelihood.enable_all_scores();
    for (Index d = next_draw++; d < draws.cols(); d = next_draw++) {
      check_interrupt();
      body(d, likelihood);
    }
  });
}

/// Replaces the errors in `values` by their normal scores, and returns the sum of their log-densities.
double convert_to_scores(const ErrorDistribution& errors, VectorRef values) {
  double sum = 0;
  ErrorDistribution::Values error_values;
  for (Index start_index = 0; start_index < values.size(); start_index += kBlockSize) {
    errors.evaluate(load_block(values, start_index), true, error_values);
    sum += error_values.log_density.head(std::min(kBlockSize, values.size() - start_index)).sum();
    store_block(error_values.score, values, start_index);
  }
  return sum;
}

/// The prediction targets, indexed for the group's covariance model, with their location and scale at each draw.
class GroupPredictor {
 public:
  GroupPredictor(const Design& design, const MatrixView& draws, const Targets& targets)
      : design_(design),
        layout_(design.layout),
        draws_(draws),
        group_index_(targets.group),
        group_(design.groups.at(group_index_)),
        subject_indices_(targets.subjects),
        covariance_targets{{subject_indices_.data(), subject_indices_.size()},
                           {nullptr, subject_indices_.size(), 0},
                           targets.time,
                           {nullptr, 0},
                           true} {
    const Index target_count = subject_indices_.size(), fitted_subject_count = std::ssize(design.index_in_group);
    if (targets.x.rows() != target_count || targets.w.rows() != target_count ||
        targets.x.cols() != layout_.coefficient_count || targets.w.cols() != layout_.scale_count) {
      throw DataError(format_message("The targets' x and w must have ", target_count, " rows, and ",
                                     layout_.coefficient_count, " and ", layout_.scale_count, " columns; x has shape (",
                                     targets.x.rows(), ", ", targets.x.cols(), ") and w has shape (", targets.w.rows(),
                                     ", ", targets.w.cols(), ")."));
    }
    for (Index i = 0; i < target_count; ++i) {
      Index& subject_index = subject_indices_[i];
      if (subject_index < fitted_subject_count && design.data.groups[subject_index] != group_index_)
        throw RowError("This subject was in another group in the fit.", i);
      subject_index = subject_index < fitted_subject_count
                          ? design.index_in_group[subject_index]
                          : subject_index - fitted_subject_count + std::ssize(group_.subjects);
    }
    check_targets(covariance_model(),
                  Vector::Constant(group_.is_correlated(), draws.row(layout_.phi(group_index_)).minCoeff()),
                  covariance_targets);
    l1_predictions_ = targets.x * design.l1.beta;
    x_ = targets.x * design.to_beta();
    w_ = design.standardize_scale_columns(targets.w);
  }

  const covariance::CovarianceModel& covariance_model() const { return *group_.covariance_model; }
  covariance::Components to_components(Index draw_index) const {
    return make_components(group_, draws_(layout_.phi(group_index_), draw_index),
                           draws_(layout_.nugget(group_index_), draw_index));
  }

  /// Fills `medians` and `scales` at draw `draw_index`, for consecutive targets from the index `first_target`.
  void compute_location_and_scale(Index draw_index, Index first_target, VectorRef medians, VectorRef scales) const {
    const Index target_count = medians.size();
    medians = l1_predictions_.segment(first_target, target_count) +
              x_.middleRows(first_target, target_count) * draws_.col(draw_index).head(layout_.coefficient_count);
    scales = w_.middleRows(first_target, target_count) *
             draws_.col(draw_index).segment(layout_.scales(), layout_.scale_count);
    scales = design_.unit * (scales.array() + draws_(layout_.log_sigma(group_index_), draw_index)).exp();
  }

  /// Fills `scores` with the normal scores of the subject's observed rows at draw `draw_index`, and returns the
  /// subject's scale factor. The factor is the outlier ratio if `uniform` is below the conditional probability that the
  /// subject is outlying, and otherwise 1.
  double compute_history_scores(Index draw_index, const covariance::TargetBatch& batch, const ErrorDistribution& errors,
                                const covariance::Components& components, double uniform, Vector& scores) const {
    const double outlier_fraction = draws_(layout_.outlier_fraction(), draw_index),
                 log_outlier_scale = draws_(layout_.log_outlier_scale(), draw_index);
    scores.resize(batch.visit_count());
    if (batch.visit_count() == 0) return uniform < outlier_fraction ? std::exp(log_outlier_scale) : 1;
    const Index first_row = design_.data.schedule.offsets[group_.subjects[batch.subject]];
    for (Index t = 0; t < batch.visit_count(); ++t) {
      const Index slot = design_.slot_of_row[first_row + t];
      const double log_scale =
          design_.w.row(slot).dot(draws_.col(draw_index).segment(layout_.scales(), layout_.scale_count)) +
          draws_(layout_.log_sigma(group_index_), draw_index);
      scores[t] = (design_.y[slot] - design_.x.row(slot).dot(draws_.col(draw_index).head(layout_.coefficient_count))) *
                  std::exp(-log_scale);
    }
    if (outlier_fraction == 0) {
      convert_to_scores(errors, scores);
      return 1;
    }

    Matrix candidate_scores(scores.size(), 2);
    candidate_scores << scores, scores * std::exp(-log_outlier_scale);
    double log_odds =
        std::log(outlier_fraction / (1 - outlier_fraction)) - log_outlier_scale * static_cast<double>(scores.size());
    log_odds += convert_to_scores(errors, candidate_scores.col(1)) - convert_to_scores(errors, candidate_scores.col(0));
    Matrix innovations = candidate_scores;
    covariance::SeriesCholesky(*group_.covariance_model, components, batch.subject).whiten(innovations);
    const Eigen::RowVector2d copula_log_densities =
        (candidate_scores.colwise().squaredNorm() - innovations.colwise().squaredNorm()) / 2;
    const bool is_outlying =
        std::log(uniform / (1 - uniform)) < log_odds + copula_log_densities[1] - copula_log_densities[0];
    scores = candidate_scores.col(is_outlying);
    return is_outlying ? std::exp(log_outlier_scale) : 1;
  }

 private:
  const Design& design_;
  const Layout& layout_;
  const MatrixView& draws_;
  Index group_index_;
  const Group& group_;
  IndexVector subject_indices_;
  Vector l1_predictions_;
  Matrix x_, w_;

 public:
  covariance::Targets covariance_targets;
};

/// For each target (row) and draw (column): the response's median and scale, and the conditional mean and standard
/// deviation of its normal score.
struct ConditionalDistributions {
  Matrix medians, scales, means, sds;
};

ConditionalDistributions compute_conditionals(const GroupPredictor& predictor,
                                              const std::vector<ErrorDistribution>& errors,
                                              std::span<const Index> offsets) {
  const Index first_target = offsets.front(), target_count = offsets.back() - first_target,
              draw_count = std::ssize(errors);
  ConditionalDistributions conditionals{Matrix(target_count, draw_count), Matrix(target_count, draw_count),
                                        Matrix::Zero(target_count, draw_count), Matrix::Ones(target_count, draw_count)};
  std::vector<covariance::TargetBatch> batches;
  for (std::size_t r = 1; r < offsets.size(); ++r)
    batches.emplace_back(predictor.covariance_model(), predictor.covariance_targets, offsets[r - 1], offsets[r]);
  covariance::ConditionalMoments moments(predictor.covariance_model());
  Vector history_scores;
  for (Index d = 0; d < draw_count; ++d) {
    check_interrupt();
    predictor.compute_location_and_scale(d, first_target, conditionals.medians.col(d), conditionals.scales.col(d));
    const covariance::Components components = predictor.to_components(d);
    for (const covariance::TargetBatch& batch : batches) {
      // A low-discrepancy sequence over the draws gives the mixture the correct proportion of outlying components.
      const double uniform = std::fmod(static_cast<double>(d + 1) * std::numbers::phi, 1);
      conditionals.scales.col(d).segment(batch.begin - first_target, batch.size()) *=
          predictor.compute_history_scores(d, batch, errors[d], components, uniform, history_scores);
      if (batch.visit_count() == 0) continue;
      moments.condition(components, batch, history_scores);
      conditionals.means.col(d).segment(batch.begin - first_target, batch.size()) = moments.conditional_means.row(0);
      conditionals.sds.col(d).segment(batch.begin - first_target, batch.size()) =
          (moments.variance.array() + components.white_variance * components.ratios[0] * components.ratios[0])
              .max(1e-16)
              .sqrt();
    }
  }
  return conditionals;
}

/// Returns the quantile at `probability` of the mixture over draws, for the block of targets from `start_index`.
Block compute_mixture_quantile(const ConditionalDistributions& conditionals,
                               const std::vector<ErrorDistribution>& errors, Index start_index, double probability) {
  const Block target_scores = Probability::from_value(Block::Constant(probability)).score();
  const auto load_draw = [&](const Matrix& values, Index draw_index) {
    return load_block(values.col(draw_index), start_index);
  };
  ErrorDistribution::Values values;
  const auto evaluate_mixture = [&](const Block& y, Block& score, Block& density) {
    check_interrupt();
    Block lower_tail = Block::Zero(), upper_tail = lower_tail;
    density.setZero();
    for (Index d = 0; d < std::ssize(errors); ++d) {
      const Block inverse_scale = load_draw(conditionals.scales, d).inverse(),
                  inverse_sd = load_draw(conditionals.sds, d).inverse();
      errors[d].evaluate((y - load_draw(conditionals.medians, d)) * inverse_scale, true, values);
      const Block z = (values.score - load_draw(conditionals.means, d)) * inverse_sd;
      const Probability tails = Probability::from_score(z).with_tails();
      lower_tail += tails.value();
      upper_tail += tails.complement().value();
      density += inverse_scale * inverse_sd * vexp(values.log_density + (values.score.square() - z.square()) / 2);
    }
    const double draw_weight = 1 / static_cast<double>(errors.size());
    score =
        Probability::from_tails((draw_weight * lower_tail).max(1e-280), (draw_weight * upper_tail).max(1e-280)).score();
    density *= draw_weight;
  };
  const Block first_draw_errors =
      errors[0].from_scores(load_draw(conditionals.means, 0) + load_draw(conditionals.sds, 0) * target_scores);
  return invert_scores(evaluate_mixture, target_scores,
                       load_draw(conditionals.medians, 0) + load_draw(conditionals.scales, 0) * first_draw_errors,
                       load_draw(conditionals.scales, 0));
}

}  // namespace

Matrix compute_predictive_quantiles(const Design& design, const MatrixView& draws, const Targets& targets,
                                    const Vector& probabilities, int threads) {
  constexpr Index kTargetsPerTask = 256;
  const GroupPredictor predictor(design, draws, targets);
  std::vector<ErrorShape> shapes(draws.cols(), ErrorShape(design));
  std::vector<ErrorDistribution> errors;
  for (Index d = 0; d < draws.cols(); ++d) {
    shapes[d].set_point(draws.col(d));
    errors.push_back(shapes[d].make_distribution(draws.col(d), targets.group));
  }
  const std::vector<Index> offsets = compute_batch_offsets(predictor.covariance_model(), predictor.covariance_targets,
                                                           4 * kTargetsPerTask, kTargetsPerTask);
  std::vector<std::size_t> task_offsets{0};
  for (std::size_t r = 1; r < offsets.size(); ++r) {
    if (r + 1 == offsets.size() || offsets[r + 1] - offsets[task_offsets.back()] > kTargetsPerTask)
      task_offsets.push_back(r);
  }
  Matrix quantiles(targets.subjects.size(), probabilities.size());
  parallel_for(std::ssize(task_offsets) - 1, threads, [&](Index task) {
    const auto batch_offsets =
        std::span(offsets).subspan(task_offsets[task], task_offsets[task + 1] - task_offsets[task] + 1);
    const ConditionalDistributions conditionals = compute_conditionals(predictor, errors, batch_offsets);
    for (Index j = 0; j < probabilities.size(); ++j) {
      auto column = quantiles.col(j).segment(batch_offsets.front(), conditionals.means.rows());
      for (Index start_index = 0; start_index < column.size(); start_index += kBlockSize)
        store_block(compute_mixture_quantile(conditionals, errors, start_index, probabilities[j]), column, start_index);
    }
  });
  return quantiles;
}

Matrix draw_predictive(const Design& design, const MatrixView& draws, const Targets& targets, std::uint64_t seed,
                       int threads) {
  const GroupPredictor predictor(design, draws, targets);
  const std::vector<covariance::TargetBatch> batches =
      make_subject_batches(predictor.covariance_model(), predictor.covariance_targets);
  const Index target_count = targets.subjects.size();
  Matrix values(target_count, draws.cols());
  parallel_for_streams(draws.cols(), seed, threads, [&] {
    return [&](Index draw_index, Rng& rng) {
      ErrorShape shape(design);
      shape.set_point(draws.col(draw_index));
      const ErrorDistribution errors = shape.make_distribution(draws.col(draw_index), targets.group);
      const covariance::Components components = predictor.to_components(draw_index);
      const double white_variance = components.white_variance * components.ratios[0] * components.ratios[0];
      covariance::LatentSampler sampler(predictor.covariance_model());
      covariance::ConditionalMoments moments(predictor.covariance_model());
      sampler.set_components(components);
      Vector history_scores, scores(target_count), medians(target_count), scales(target_count);
      predictor.compute_location_and_scale(draw_index, 0, medians, scales);
      for (const covariance::TargetBatch& batch : batches) {
        scales.segment(batch.begin, batch.size()) *=
            predictor.compute_history_scores(draw_index, batch, errors, components, draw_uniform(rng), history_scores);
        auto batch_scores = scores.segment(batch.begin, batch.size());
        if (predictor.covariance_model().uses_time()) {
          sampler.draw(batch, history_scores, rng, batch_scores);
          for (double& score : batch_scores) score += std::sqrt(white_variance) * draw_normal(rng);
        } else {
          moments.condition(components, batch, history_scores);
          covariance::draw_exchangeable(white_variance, moments.variance[0], rng, batch_scores);
          batch_scores += moments.conditional_means.row(0).transpose();
        }
      }
      for (Index start_index = 0; start_index < target_count; start_index += kBlockSize) {
        check_interrupt();
        store_block(errors.from_scores(load_block(scores, start_index)), scores, start_index);
      }
      values.col(draw_index) = medians + scales.cwiseProduct(scores);
    };
  });
  return values;
}

Matrix compute_subject_log_likelihoods(const Design& design, const MatrixView& draws, int threads) {
  const panel::SeriesIndex& schedule = design.data.schedule;
  const Eigen::ArrayXd visit_counts =
      (schedule.offsets.tail(schedule.series_count()) - schedule.offsets.head(schedule.series_count())).cast<double>();
  Matrix values(visit_counts.size(), draws.cols());
  for_each_draw(design, draws, threads, [&](Index draw_index, Likelihood& likelihood) {
    const Eigen::ArrayX2d log_densities = likelihood.compute_subject_log_densities(draws.col(draw_index));
    values.col(draw_index) = log_densities.rowwise().maxCoeff() +
                             (-(log_densities.col(0) - log_densities.col(1)).abs()).exp().log1p() -
                             visit_counts * std::log(design.unit);
  });
  return values;
}

Matrix compute_normal_scores(const Design& design, const MatrixView& draws, int threads) {
  Matrix values(design.row_count(), draws.cols());
  for_each_draw(design, draws, threads, [&](Index draw_index, Likelihood& likelihood) {
    Rng rng(draw_index);
    if (design.specification.outliers) likelihood.update_outliers(draws.col(draw_index), rng);
    likelihood.compute_value(draws.col(draw_index), nullptr);
    values.col(draw_index) = likelihood.scores()(design.slot_of_row);
  });
  return values;
}

Matrix compute_error_densities(const Design& design, const MatrixView& draws, Index group, const VectorView& values) {
  Matrix densities(values.size(), draws.cols());
  ErrorShape shape(design);
  ErrorDistribution::Values error_values;
  for (Index d = 0; d < draws.cols(); ++d) {
    check_interrupt();
    shape.set_point(draws.col(d));
    const ErrorDistribution errors = shape.make_distribution(draws.col(d), group);
    const double log_sigma = draws(design.layout.log_sigma(group), d),
                 outlier_fraction = draws(design.layout.outlier_fraction(), d);
    for (Index start_index = 0; start_index < values.size(); start_index += kBlockSize) {
      const auto compute_density = [&](double log_scale) -> Block {
        const double inverse_scale = std::exp(-log_scale) / design.unit;
        errors.evaluate(inverse_scale * load_block(values, start_index), false, error_values);
        return inverse_scale * vexp(error_values.log_density);
      };
      const Block regular_density = compute_density(log_sigma),
                  outlier_density = compute_density(log_sigma + draws(design.layout.log_outlier_scale(), d));
      store_block((1 - outlier_fraction) * regular_density + outlier_fraction * outlier_density, densities.col(d),
                  start_index);
    }
  }
  return densities;
}

Vector compute_mean_correlations(const Design& design, const MatrixView& draws, Index group_index,
                                 const VectorView& lags) {
  const Group& group = design.groups.at(group_index);
  Vector sum = Vector::Zero(lags.size());
  for (const auto draw : draws.colwise()) {
    const covariance::Components components =
        make_components(group, draw[design.layout.phi(group_index)], draw[design.layout.nugget(group_index)]);
    sum += components.ratios[0] * components.ratios[0] *
           serial::compute_process_values(group.structure(), components.phi, Vector::Zero(lags.size()), lags);
  }
  return sum / static_cast<double>(draws.cols());
}

}  // namespace longcop::median
