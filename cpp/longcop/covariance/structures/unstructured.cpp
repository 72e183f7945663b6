#include <algorithm>
#include <cmath>

#include "longcop/covariance/serial/structure.hpp"
#include "longcop/math/correlation.hpp"
#include "longcop/math/linalg.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::serial {
namespace {

constexpr Index kMaxTimes = 50;

/// An unrestricted covariance over the distinct times. phi contains the log standard deviation of each later time,
/// relative to the first time's, and then atanh of the partial correlation of each pair of times a > b given all times
/// before b. Every phi gives a positive definite matrix, and each kind of singularity is the limit of one parameter.
class Unstructured final : public Structure {
 public:
  explicit Unstructured(const SeriesIndex& schedule) {
    for (double time : schedule.time) {
      if (has_time(time)) continue;
      times_.insert(times_.begin() + find_time_index(time), time);
      if (time_count() <= kMaxTimes) continue;
      throw DataError(format_message("The 'unstructured' structure takes at most ", kMaxTimes,
                                     " distinct times, and these data have more. "
                                     "Use the scheduled visit as the time, or the 'exponential' structure."));
    }
    subject_counts_ = sum_outer_products(schedule, Vector::Ones(schedule.time.size()));
  }

 private:
  Index time_count() const { return std::ssize(times_); }
  Index parameter_count() const { return time_count() * (time_count() + 1) / 2 - 1; }
  /// Times that differ only by rounding, such as 0.1 * 3 and 0.3, are one visit.
  static double get_time_tolerance(double time) { return 1e-11 * std::abs(time); }
  Index find_time_index(double time) const {
    return std::ranges::lower_bound(times_, time - get_time_tolerance(time)) - times_.begin();
  }
  bool has_time(double time) const {
    return find_time_index(time) < time_count() && times_[find_time_index(time)] <= time + get_time_tolerance(time);
  }
  Index get_partial_index(Index a, Index b) const { return time_count() - 1 + CorrelationRoot::index(a, b); }

  /// Returns the lower triangle of the sum, over subjects, of the outer product of their `values` indexed by time.
  Matrix sum_outer_products(const SeriesIndex& schedule, const VectorView& values) const {
    Matrix sums = Matrix::Zero(time_count(), time_count());
    Vector subject_values(time_count());
    for (Index i = 0; i < schedule.series_count(); ++i) {
      subject_values.setZero();
      for (Index row = schedule.offsets[i]; row < schedule.offsets[i + 1]; ++row)
        subject_values[find_time_index(schedule.time[row])] = values[row];
      for (Index b = 0; b < time_count(); ++b) {
        for (Index a = b; a < time_count(); ++a) sums(a, b) += subject_values[a] * subject_values[b];
      }
    }
    return sums;
  }

  struct Factorization : CorrelationRoot {
    Vector standard_deviations;
  };

  Factorization to_factorization(const Vector& phi) const {
    Factorization factorization{CorrelationRoot(time_count(), phi.tail(phi.size() - (time_count() - 1))),
                                Vector::Ones(time_count())};
    factorization.standard_deviations.tail(time_count() - 1) = phi.head(time_count() - 1).array().exp();
    return factorization;
  }

  /// Converts moments to phi, after shrinking `correlation` toward the identity until its Cholesky pivots exceed 0.01.
  Vector moments_to_phi(const Vector& standard_deviations, Matrix correlation) const {
    Matrix root;
    for (;; correlation *= 0.9) {
      correlation.diagonal().setOnes();
      if (compute_cholesky_in_place(root = correlation) && root.diagonal().minCoeff() > 0.01) break;
    }
    Vector phi(parameter_count());
    phi.head(time_count() - 1) = (standard_deviations.tail(time_count() - 1) / standard_deviations[0]).array().log();
    phi.tail(phi.size() - (time_count() - 1)) = CorrelationRoot::to_parameters(root);
    return phi;
  }

  Box compute_bounds() const override {
    return {Vector::Constant(parameter_count(), -10.5), Vector::Constant(parameter_count(), 10.5)};
  }
  std::vector<Vector> list_starts() const override {
    return {moments_to_phi(Vector::Ones(time_count()), Matrix::Constant(time_count(), time_count(), 0.4))};
  }
  std::optional<Vector> compute_moment_start(const SeriesIndex& schedule,
                                             const std::function<Vector()>& compute_residuals) const override {
    const Matrix moments =
        sum_outer_products(schedule, compute_residuals()).cwiseQuotient(subject_counts_.cwiseMax(1.0));
    const Vector standard_deviations = moments.diagonal().cwiseMax(1e-8 * moments.diagonal().mean()).cwiseSqrt();
    return moments_to_phi(standard_deviations,
                          moments.cwiseQuotient(standard_deviations * standard_deviations.transpose()));
  }
  Index compute_min_support() const override {
    return std::lround(Matrix(subject_counts_.selfadjointView<Eigen::Lower>()).minCoeff());
  }

  void report(const Vector& phi, ParameterReport& report) const override {
    const Factorization factorization = to_factorization(phi);
    for (Index a = 0; a < time_count(); ++a)
      report.add(std::pow(factorization.standard_deviations[a], 2), ParameterKind::kVariance, "var[", times_[a], "]");
    for (Index b = 0; b < time_count(); ++b) {
      for (Index a = b + 1; a < time_count(); ++a) {
        if (subject_counts_(a, b) == 0) continue;
        report.add(factorization.root.col(a).dot(factorization.root.col(b)), ParameterKind::kCorrelation, "corr[",
                   times_[b], ", ", times_[a], "]");
      }
    }
  }
  bool is_log_sd(Index i) const override { return i < time_count() - 1; }
  std::string get_parameter_name(Index i) const override {
    if (i < time_count() - 1) return format_message("var[", times_[i + 1], "]");
    Index a = 1;
    while (get_partial_index(a + 1, 0) <= i) ++a;
    return format_message("the partial correlation of times ", times_[i - get_partial_index(a, 0)], " and ", times_[a]);
  }

  void evaluate_process(const Vector& phi, const VectorView& earlier, const VectorView& later, VectorRef values,
                        MatrixRef jacobian) const override {
    const Factorization factorization = to_factorization(phi);
    jacobian.setZero();
    for (Index pair_index = 0; pair_index < values.size(); ++pair_index) {
      const Index earlier_index = find_time_index(earlier[pair_index]),
                  later_index = find_time_index(later[pair_index]);
      const double scale =
          factorization.standard_deviations[earlier_index] * factorization.standard_deviations[later_index];
      values[pair_index] = scale * factorization.root.col(earlier_index).dot(factorization.root.col(later_index));
      for (const auto& [a, other_index] :
           {std::pair{earlier_index, later_index}, std::pair{later_index, earlier_index}}) {
        if (a > 0) jacobian(pair_index, a - 1) += values[pair_index];
        if (a == other_index) continue;
        factorization.for_each_derivative(a, factorization.root.col(other_index), [&](Index b, double derivative) {
          jacobian(pair_index, get_partial_index(a, b)) = scale * derivative;
        });
      }
    }
  }
  bool is_stationary() const override { return false; }
  std::string validate_prediction_time(const Vector&, double time, double) const override {
    if (has_time(time)) return {};
    return "An unstructured covariance is defined only at the times in the fitted data.";
  }

  std::vector<double> times_;
  Matrix subject_counts_;  // The number of subjects observed at each pair of times.
};

}  // namespace

StructureEntry unstructured() { return {.name = "unstructured", .make = make_structure<Unstructured>}; }

}  // namespace longcop::serial
