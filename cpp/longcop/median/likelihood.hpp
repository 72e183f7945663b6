#pragma once

#include <optional>
#include <vector>

#include "longcop/median/error_distribution.hpp"
#include "longcop/median/serial_copula.hpp"

namespace longcop::median {

/// The error distribution as a function of a parameter vector in the design's layout.
class ErrorShape {
 public:
  explicit ErrorShape(const Design& design) : layout_(design.layout), absolute_error_density_(design.base_density) {}

  void set_point(const VectorView& parameters);
  const AbsoluteErrorDensity& absolute_error_density() const { return absolute_error_density_; }
  /// Returns the error distribution of `group`. It is valid until the next call of `set_point`.
  ErrorDistribution make_distribution(const VectorView& parameters, Index group) const {
    const auto log_transform = layout_.has_partition()
                                   ? std::optional(LogTransform{parameters[layout_.log_transform(group)],
                                                                std::exp(parameters[layout_.log_tail_parameter()])})
                                   : std::nullopt;
    return {{parameters[layout_.log_gamma(group)], parameters[layout_.smoothing_width()], log_transform},
            absolute_error_density_};
  }

 private:
  const Layout& layout_;
  AbsoluteErrorDensity absolute_error_density_;
  Vector mixture_;
};

/// The log-likelihood of the median model, with the response in multiples of `Design::unit`. It stores a latent value
/// for each rounded response, which is initially the recorded value. It holds a mutable workspace, so each chain needs
/// a separate instance.
class Likelihood {
 public:
  explicit Likelihood(const Design& design);

  /// Returns the log-likelihood, or minus infinity if the data have density 0. Unless `gradient` is null, it receives
  /// the gradient with respect to `parameters`, which requires the smooth model.
  double compute_value(const Vector& parameters, Vector* gradient);

  /// Draws each rounded response uniformly from its rounding interval.
  void randomize_responses(Rng& rng);
  /// Runs one Metropolis sweep over the rounded responses, with the likelihood raised to `power`.
  void update_responses(const Vector& parameters, double power, Rng& rng);

  /// `scores()` has the normal scores from the last call of `value`, by slot. They are computed only for correlated
  /// groups, unless `enable_all_scores` has been called.
  void enable_all_scores() { has_all_scores_ = true; }
  const Vector& scores() const { return scores_; }

  /// Marks each subject i for which `is_outlying_subject(i)` is true as outlying. Initially no subject is.
  void set_outliers(const std::function<bool(Index)>& is_outlying_subject);
  /// Draws the subjects' outlier indicators from their conditional distribution.
  void update_outliers(const Vector& parameters, Rng& rng);
  /// Returns, for each subject, the joint log-density of its rows and its outlier indicator. Column 0 is for a regular
  /// subject and column 1 for an outlying one. On return, no subject is marked as outlying.
  Eigen::ArrayX2d compute_subject_log_densities(const Vector& parameters);

 private:
  void update_scales(const Vector& parameters);
  Block compute_residuals(const Vector& response, Index start_index, const Vector& parameters) const;
  bool has_scores(Index group) const { return has_all_scores_ || copulas_[group]; }
  void add_gradient(const Vector& parameters, Index group, Vector& gradient);

  const Design& design_;
  const Layout& layout_;
  ErrorShape shape_;
  std::vector<std::optional<SerialGaussianCopula>> copulas_;
  bool has_all_scores_ = false;

  double cached_log_outlier_scale_ = kNaN, outlier_count_ = 0;
  Vector y_, is_outlier_, cached_scale_parameters_, log_scales_, inverse_scales_, log_densities_, scores_,
      score_gradient_;
  std::vector<ErrorDistribution::Values> values_;
  Matrix piece_gradient_;
  Eigen::Array<double, kLanes, Eigen::Dynamic> column_gradient_;
  Vector proposed_responses_, proposed_scores_, thresholds_;
};

}  // namespace longcop::median
