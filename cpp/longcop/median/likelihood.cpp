#include "longcop/median/likelihood.hpp"

#include <cmath>

namespace longcop::median {
namespace {

template <class Values>
auto get_block(Values&& values, Index start_index) {
  return values.array().template segment<kBlockSize>(start_index);
}

/// Adds each column's products with `weights` to `sums` lane by lane, so that only the final reduction needs a
/// horizontal sum.
template <class Sums>
void add_column_products(const Matrix& columns, Index start_index, const Block& weights, Sums&& sums) {
  for (Index j = 0; j < columns.cols(); ++j) {
    Lane sum = sums.col(j);
    for (Index i = 0; i < kBlockSize; i += kLanes)
      sum += columns.col(j).array().segment<kLanes>(start_index + i) * weights.segment<kLanes>(i);
    sums.col(j) = sum;
  }
}

}  // namespace

void ErrorShape::set_point(const VectorView& parameters) {
  const auto mixture = parameters.tail(layout_.weight_count + layout_.atom_count);
  if (layout_.weight_count == 1 || (mixture_.size() > 0 && mixture_ == mixture)) return;
  mixture_ = mixture;
  if (layout_.atom_count == 0) return absolute_error_density_.set_weights(mixture);
  absolute_error_density_ =
      AbsoluteErrorDensity::from_uniform_mixture(mixture.tail(layout_.atom_count), mixture.head(layout_.weight_count));
}

Likelihood::Likelihood(const Design& design)
    : design_(design),
      layout_(design.layout),
      shape_(design),
      copulas_(layout_.group_count),
      y_(design.y),
      values_(design.specification.exact ? 1 : design.slot_count() / kBlockSize) {
  for (Vector* vector : {&log_scales_, &inverse_scales_, &log_densities_, &scores_, &score_gradient_, &is_outlier_})
    vector->setZero(design.slot_count());
  for (Index g = 0; g < layout_.group_count; ++g) {
    if (design.groups[g].is_correlated()) copulas_[g].emplace(design, design.groups[g]);
  }
}

void Likelihood::update_scales(const Vector& parameters) {
  // The scales exclude each group's sigma, so that most Gibbs updates leave the cached values valid.
  const auto scale_coefficients = parameters.segment(layout_.scales(), layout_.scale_count);
  const double log_outlier_scale = parameters[layout_.log_outlier_scale()];
  if (log_outlier_scale == cached_log_outlier_scale_ && cached_scale_parameters_ == scale_coefficients) return;
  cached_scale_parameters_ = scale_coefficients;
  cached_log_outlier_scale_ = log_outlier_scale;
  log_scales_ = log_outlier_scale * is_outlier_;
  log_scales_.noalias() += design_.w * scale_coefficients;
  inverse_scales_ = (-log_scales_).array().exp();
}

Block Likelihood::compute_residuals(const Vector& response, Index start_index, const Vector& parameters) const {
  Block residual = get_block(response, start_index);
  for (Index j = 0; j < layout_.coefficient_count; ++j)
    residual -= parameters[j] * get_block(design_.x.col(j), start_index);
  return residual * get_block(inverse_scales_, start_index);
}

double Likelihood::compute_value(const Vector& parameters, Vector* gradient) {
  shape_.set_point(parameters);
  update_scales(parameters);
  if (gradient) {
    gradient->setZero(parameters.size());
    piece_gradient_.setZero(3, shape_.absolute_error_density().piece_count());
    column_gradient_.setZero(kLanes, layout_.coefficient_count + layout_.scale_count);
  }
  double log_likelihood = 0;
  for (Index g = 0; g < layout_.group_count; ++g) {
    const Group& group = design_.groups[g];
    const ErrorDistribution errors = shape_.make_distribution(parameters, g);
    const double log_sigma = parameters[layout_.log_sigma(g)], inverse_sigma = std::exp(-log_sigma);
    const double support_end = shape_.absolute_error_density().support_end();
    for (Index start_index = group.first; start_index < group.end; start_index += kBlockSize) {
      ErrorDistribution::Values& values = values_[gradient ? start_index / kBlockSize : 0];
      errors.evaluate(inverse_sigma * compute_residuals(y_, start_index, parameters), has_scores(g), values);
      if (support_end < kInfinity && !has_all_scores_ && any_lane(values.absolute.u >= support_end)) return -kInfinity;
      const Block is_present = get_block(design_.is_present, start_index);
      get_block(log_densities_, start_index) =
          is_present * (values.log_density - get_block(log_scales_, start_index) - log_sigma);
      if (has_scores(g)) get_block(scores_, start_index) = is_present * values.score;
    }
    log_likelihood += log_densities_.segment(group.first, group.end - group.first).sum();
    if (auto& copula = copulas_[g]) {
      if (!copula->prepare(parameters[layout_.phi(g)], parameters[layout_.nugget(g)])) return -kInfinity;
      log_likelihood += copula->log_density(scores_);
    }
    if (gradient) add_gradient(parameters, g, *gradient);
  }
  if (design_.specification.outliers) {
    const double outlier_fraction = parameters[layout_.outlier_fraction()],
                 regular_count = static_cast<double>(design_.data.groups.size()) - outlier_count_;
    log_likelihood += outlier_count_ * std::log(outlier_fraction) + regular_count * std::log1p(-outlier_fraction);
    if (gradient)
      (*gradient)[layout_.outlier_fraction()] =
          outlier_count_ / outlier_fraction - regular_count / (1 - outlier_fraction);
  }
  if (gradient) {
    gradient->head(column_gradient_.cols()) = column_gradient_.colwise().sum();
    gradient->segment(layout_.weights(), layout_.weight_count) =
        shape_.absolute_error_density().compute_weight_gradient(piece_gradient_);
    if (!gradient->allFinite()) return -kInfinity;
  }
  return std::isfinite(log_likelihood) ? log_likelihood : -kInfinity;
}

void Likelihood::add_gradient(const Vector& parameters, Index group_index, Vector& gradient) {
  if (auto& copula = copulas_[group_index]) {
    const auto [phi, nugget] = copula->compute_gradient(scores_, score_gradient_);
    gradient[layout_.phi(group_index)] = phi;
    gradient[layout_.nugget(group_index)] = nugget;
  }
  const ErrorDistribution errors = shape_.make_distribution(parameters, group_index);
  const double inverse_sigma = std::exp(-parameters[layout_.log_sigma(group_index)]);
  ErrorDistribution::Gradient skew_gradient;
  for (Index start_index = design_.groups[group_index].first; start_index < design_.groups[group_index].end;
       start_index += kBlockSize) {
    const ErrorDistribution::Values& values = values_[start_index / kBlockSize];
    const Block is_present = get_block(design_.is_present, start_index),
                score_gradient = get_block(score_gradient_, start_index);
    const Block e_gradient = errors.add_gradient(values, is_present, copulas_[group_index] ? &score_gradient : nullptr,
                                                 skew_gradient, piece_gradient_);
    const Block log_scale_gradient = -e_gradient * values.e - is_present;
    add_column_products(design_.x, start_index, -inverse_sigma * e_gradient * get_block(inverse_scales_, start_index),
                        column_gradient_.leftCols(layout_.coefficient_count));
    add_column_products(design_.w, start_index, log_scale_gradient, column_gradient_.rightCols(layout_.scale_count));
    gradient[layout_.log_sigma(group_index)] += log_scale_gradient.sum();
    if (outlier_count_ > 0)
      gradient[layout_.log_outlier_scale()] += (log_scale_gradient * get_block(is_outlier_, start_index)).sum();
  }

  gradient[layout_.log_gamma(group_index)] = skew_gradient.log_gamma;
  gradient[layout_.smoothing_width()] += skew_gradient.log_smoothing_width / parameters[layout_.smoothing_width()];
  gradient[layout_.log_transform(group_index)] = skew_gradient.log_transform;
  gradient[layout_.log_tail_parameter()] += skew_gradient.log_tail_parameter;
}

void Likelihood::set_outliers(const std::function<bool(Index)>& is_outlying_subject) {
  outlier_count_ = 0;
  cached_log_outlier_scale_ = kNaN;
  const panel::SeriesIndex& schedule = design_.data.schedule;
  for (Index i = 0; i < schedule.series_count(); ++i) {
    const bool is_outlying = is_outlying_subject(i);
    outlier_count_ += is_outlying;
    for (Index row = schedule.offsets[i]; row < schedule.offsets[i + 1]; ++row)
      is_outlier_[design_.slot_of_row[row]] = is_outlying;
  }
}

Eigen::ArrayX2d Likelihood::compute_subject_log_densities(const Vector& parameters) {
  const panel::SeriesIndex& schedule = design_.data.schedule;
  Eigen::ArrayX2d log_densities = Eigen::ArrayX2d::Constant(schedule.series_count(), 2, -kInfinity);
  for (Index is_outlying = design_.specification.outliers; is_outlying >= 0; --is_outlying) {
    set_outliers([&](Index) { return is_outlying; });
    compute_value(parameters, nullptr);
    for (auto& copula : copulas_) {
      if (copula) copula->log_density(scores_, &log_densities_);
    }
    const double outlier_fraction = parameters[layout_.outlier_fraction()];
    log_densities.col(is_outlying) = is_outlying ? std::log(outlier_fraction) : std::log1p(-outlier_fraction);
    for (Index i = 0; i < log_densities.rows(); ++i) {
      for (Index row = schedule.offsets[i]; row < schedule.offsets[i + 1]; ++row)
        log_densities(i, is_outlying) += log_densities_[design_.slot_of_row[row]];
    }
  }
  return log_densities;
}

void Likelihood::update_outliers(const Vector& parameters, Rng& rng) {
  const Eigen::ArrayX2d log_densities = compute_subject_log_densities(parameters);
  const Eigen::ArrayXd outlier_probabilities = 1 / (1 + (log_densities.col(0) - log_densities.col(1)).min(700.0).exp());
  set_outliers([&](Index i) { return draw_uniform(rng) < outlier_probabilities[i]; });
}

void Likelihood::randomize_responses(Rng& rng) {
  if (!design_.is_rounded()) return;
  fill_uniform(rng, as_span(y_));
  y_ = design_.lower + y_.cwiseProduct(design_.width);
}

void Likelihood::update_responses(const Vector& parameters, double power, Rng& rng) {
  compute_value(parameters, nullptr);
  proposed_scores_.resize(y_.size());
  for (Vector* uniforms : {&proposed_responses_, &thresholds_}) {
    uniforms->resize(y_.size());
    fill_uniform(rng, as_span(*uniforms));
  }
  proposed_responses_ = design_.lower + proposed_responses_.cwiseProduct(design_.width);
  const double support_end = shape_.absolute_error_density().support_end();
  for (Index g = 0; g < layout_.group_count; ++g) {
    const Group& group = design_.groups[g];
    const ErrorDistribution errors = shape_.make_distribution(parameters, g);
    const double log_sigma = parameters[layout_.log_sigma(g)];
    for (Index start_index = group.first; start_index < group.end; start_index += kBlockSize) {
      ErrorDistribution::Values& values = values_[0];
      errors.evaluate(std::exp(-log_sigma) * compute_residuals(proposed_responses_, start_index, parameters),
                      has_scores(g), values);
      // `threshold` is the increase in the copula's log-density that Metropolis acceptance requires. Each entry of
      // `thresholds_` is then replaced by 1 if the proposal is accepted, and by 0 otherwise.
      const Block marginal_log_ratio =
          values.log_density - get_block(log_scales_, start_index) - log_sigma - get_block(log_densities_, start_index);
      const Block threshold =
          where(values.absolute.u < support_end, get_block(thresholds_, start_index).log() / power - marginal_log_ratio,
                Block::Constant(kInfinity));
      get_block(thresholds_, start_index) = copulas_[g] ? threshold : (threshold < 0).cast<double>().eval();
      if (has_scores(g))
        get_block(proposed_scores_, start_index) = get_block(design_.is_present, start_index) * values.score;
    }
    if (auto& copula = copulas_[g]) {
      copula->compute_gradient(scores_, score_gradient_);  // Computes R^-1 z, which the sweep needs.
      copula->run_metropolis_sweep(scores_, proposed_scores_, thresholds_);
    }
  }
  y_ = (thresholds_.array() == 1).select(proposed_responses_, y_);
}

}  // namespace longcop::median
