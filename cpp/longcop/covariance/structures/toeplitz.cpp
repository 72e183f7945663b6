#include <algorithm>
#include <cmath>
#include <utility>

#include "longcop/covariance/serial/structure.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::serial {
namespace {

constexpr Index kMaxLags = 100;

/// A separate correlation for each lag, measured in steps of the lags' greatest common divisor. tanh(phi) are the
/// partial autocorrelations, so every phi gives a positive definite matrix.
class Toeplitz final : public Structure {
 public:
  explicit Toeplitz(const SeriesIndex& schedule) : step_(find_integer_step(schedule, "toeplitz")) {
    const double max_lag_steps = std::rint(summarise_lags(schedule).max_lag / step_);
    if (max_lag_steps > kMaxLags) {
      throw DataError(format_message("The 'toeplitz' structure would need ", max_lag_steps,
                                     " correlations, one per lag; the limit is ", kMaxLags,
                                     ". Use the 'ar1' or 'exponential' structure, or number the visits."));
    }
    subject_counts_.resize(static_cast<std::size_t>(max_lag_steps) + 1);
    std::vector<Index> last_subject(subject_counts_.size(), -1);
    for (Index i = 0; i < schedule.series_count(); ++i) {
      for (Index later = schedule.offsets[i]; later < schedule.offsets[i + 1]; ++later) {
        for (Index earlier = schedule.offsets[i]; earlier < later; ++earlier) {
          const Index lag = to_step_count(schedule.time[later] - schedule.time[earlier]);
          subject_counts_[lag] += std::exchange(last_subject[lag], i) != i;
        }
      }
    }
  }

 private:
  Index lag_count() const { return std::ssize(subject_counts_) - 1; }
  Index to_step_count(double lag) const { return std::lround(lag / step_); }

  /// Returns a matrix whose row k, for k up to `max_lag`, has the correlation at k steps followed by its gradient. It
  /// applies the Durbin-Levinson recursion to these rows as dual numbers. Partial autocorrelations beyond the last
  /// parameter are 0.
  Matrix compute_correlations(const Vector& phi, Index max_lag) const {
    using Row = Eigen::RowVectorXd;
    const auto multiply_duals = [](const auto& a, const auto& b) {
      Row product = a[0] * b + b[0] * a;
      product[0] /= 2;
      return product;
    };
    using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    Rows rho = Rows::Zero(max_lag + 1, lag_count() + 1), weights = Rows::Zero(lag_count(), lag_count() + 1);
    Row variance = Row::Unit(lag_count() + 1, 0);
    rho.row(0) = variance;
    for (Index k = 1; k <= max_lag; ++k) {
      for (Index j = 1; j <= std::min(k - 1, lag_count()); ++j)
        rho.row(k) += multiply_duals(weights.row(j - 1), rho.row(k - j));
      if (k > lag_count()) continue;
      Row partial_correlation = Row::Zero(lag_count() + 1);
      partial_correlation[0] = std::tanh(phi[k - 1]);
      partial_correlation[k] = (1 - partial_correlation[0]) * (1 + partial_correlation[0]);
      rho.row(k) += multiply_duals(partial_correlation, variance);
      variance -= multiply_duals(variance, multiply_duals(partial_correlation, partial_correlation));
      const Rows previous_weights = weights.topRows(k - 1);
      for (Index j = 1; j < k; ++j)
        weights.row(j - 1) -= multiply_duals(partial_correlation, previous_weights.row(k - j - 1));
      weights.row(k - 1) = partial_correlation;
    }
    return rho;
  }

  Box compute_bounds() const override {
    return {Vector::Constant(lag_count(), -10.5), Vector::Constant(lag_count(), 10.5)};
  }
  std::vector<Vector> list_starts() const override {
    return {0.5 * Vector::Unit(lag_count(), 0), 1.3 * Vector::Unit(lag_count(), 0),
            -0.5 * Vector::Unit(lag_count(), 0)};
  }
  Index compute_min_support() const override {
    return *std::min_element(subject_counts_.begin() + 1, subject_counts_.end());
  }
  void report(const Vector& phi, ParameterReport& report) const override {
    const Matrix rho = compute_correlations(phi, lag_count());
    for (Index k = 1; k <= lag_count(); ++k) {
      if (subject_counts_[k])
        report.add(rho(k, 0), ParameterKind::kCorrelation, "rho[", static_cast<double>(k) * step_, "]");
    }
  }

  std::string get_parameter_name(Index i) const override {
    return format_message("the partial autocorrelation at lag ", static_cast<double>(i + 1) * step_);
  }

  std::string validate_prediction_time(const Vector&, double time, double reference_time) const override {
    const double lag = std::abs(time - reference_time) / step_;
    if (is_integer(lag) && lag <= 10 * kMaxLags) return {};
    return format_message("A Toeplitz correlation is defined only at multiples of ", step_,
                          " from the subject's visits, and for up to ", 10 * kMaxLags, " of them.");
  }

  void evaluate_process(const Vector& phi, const VectorView& earlier, const VectorView& later, VectorRef values,
                        MatrixRef jacobian) const override {
    const Matrix rho = compute_correlations(phi, to_step_count((later - earlier).maxCoeff()));
    for (Index i = 0; i < values.size(); ++i) {
      const Index step_count = to_step_count(later[i] - earlier[i]);
      values[i] = rho(step_count, 0);
      jacobian.row(i) = rho.row(step_count).tail(lag_count());
    }
  }

  double step_;
  std::vector<Index> subject_counts_;  // The number of subjects in which each lag occurs.
};

}  // namespace

StructureEntry toeplitz() { return {.name = "toeplitz", .make = make_structure<Toeplitz>}; }

}  // namespace longcop::serial
