#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "longcop/covariance/evaluators/accumulator.hpp"
#include "longcop/mixed/design.hpp"
#include "longcop/optimize/minimize.hpp"

namespace longcop::mixed {

/// The parameters of a fitted model. All but `x` are in the data's units.
struct Estimate : covariance::Parameters {
  Vector beta;
};

/// The response to fit, and the weight of each series. If `weights` is empty, every weight is 1.
struct Sample {
  VectorView y, weights;
};

/// -2 log-likelihood, up to a constant, as a function of the covariance parameters with beta and the scale profiled
/// out. It owns its workspace, so each thread needs a separate instance.
class Likelihood final : public Objective {
 public:
  Likelihood(const Design& design, bool reml, int threads);

  const Design& design() const { return design_; }
  void set_reml(bool reml) { reml_ = reml; }

  /// Returns whether the sample is large enough to be split among evaluators, in which case a search on a subsample
  /// saves time.
  bool is_partitioned() const { return accumulator_.is_partitioned(); }

  /// Loads `sample`, dropping the columns that are aliased under its weights. Returns false if the response has no
  /// residual variation.
  bool load(const Sample& sample);

  double compute_value(const Vector& x, Vector* gradient) override { return evaluate(x, std::nullopt, gradient); }
  /// Evaluates the deviance at a given residual variance `scale`. The last entry of `gradient` is the derivative with
  /// respect to log(scale).
  double evaluate_at_scale(const Vector& x, double scale, Vector* gradient) { return evaluate(x, scale, gradient); }

  /// Evaluates the deviance at `components`, profiling out `scale` if it is absent. If `with_derivatives` is true, it
  /// also sets `component_gradient()` and `log_scale_derivative()`.
  double evaluate_components(const Components& components, std::optional<double> scale, bool with_derivatives);
  const Components& component_gradient() const { return accumulator_.gradient(); }
  double log_scale_derivative() const { return log_scale_derivative_; }

  /// Under REML, integrates beta over a normal prior rather than a flat one. See
  /// `PriorResolver::build_coefficient_rows`. The scale must then always be given.
  void set_prior(const Matrix& rows) { prior_ = rows; }

  /// Evaluates the deviance at `x`, unless `x` was the last point evaluated.
  void set_point(const Vector& x) {
    if (!std::isfinite(value_) || x != x_) compute_value(x, nullptr);
  }

  /// Replaces each loaded subject's rows of `columns` by L^-1 times them, where L L' is the subject's covariance
  /// divided by the residual variance, and returns each subject's log|L L'|. Before the first `load`, it processes
  /// every subject.
  Vector whiten(const Components& components, MatrixRef columns) { return accumulator_.whiten(components, columns); }

  /// This function and the next three refer to the last point evaluated.
  Estimate compute_estimate() const;
  double compute_log_likelihood() const;
  Matrix compute_beta_covariance() const;
  /// Sets `mean` to the mean of beta given the covariance parameters, and `root` to an upper-triangular root of its
  /// covariance.
  void compute_beta_distribution(double scale, Vector& mean, Matrix& root) const;
  /// Returns the weighted row count, minus the number of fixed effects under REML.
  double residual_df() const { return weighted_row_count_ - (reml_ ? static_cast<double>(coefficient_count_) : 0); }

  /// The coefficients that the loaded sample cannot estimate.
  const std::vector<Index>& aliased() const { return inestimable_; }

 private:
  double evaluate(const Vector& x, std::optional<double> scale, Vector* gradient);

  bool find_aliased_columns();

  const Design& design_;
  bool reml_;
  covariance::CrossProductAccumulator accumulator_;
  /// The columns of x, and then the loaded response.
  std::vector<const double*> columns_;

  double weighted_row_count_ = 0;
  Index coefficient_count_ = 0;
  std::vector<Index> dropped_columns_, inestimable_;

  Vector x_;
  double value_ = kInfinity, log_scale_derivative_ = 0;
  Matrix prior_, prior_rows_;
  covariance::CrossProducts sums_;
  Matrix inverse_root_;  // The upper-triangular R for which R R' is the inverse of the cross-products.
};

}  // namespace longcop::mixed
