#include "longcop/covariance/serial/iou.hpp"

#include <cmath>

#include "longcop/covariance/serial/structure.hpp"

namespace longcop::serial {
namespace {

/// The terms of the covariance over an elapsed time of x / alpha, each computed without cancellation.
template <class Values>
struct IouTerms {
  explicit IouTerms(const Values& scaled_time) : x(scaled_time), decay((-x.min(80.0)).exp()) {
    // With u = 1 - exp(-x), x = u + u^2 / 2 + u^3 / 3 + ..., and `series_tail` is that series from its third term.
    for (Index i = 0; i < x.size(); ++i) {
      double taylor_value = 0, tail = 0;
      for (double factorial : {40320, 5040, 720, 120, 24, 6, 2, 1})
        taylor_value = (1 / factorial - taylor_value) * x[i];
      for (double power : {13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3}) tail = tail * taylor_value + 1 / power;
      const double direct_value = 1 - decay[i], tail_by_series = tail * taylor_value * taylor_value * taylor_value,
                   tail_by_difference = x[i] - direct_value * (1 + direct_value / 2);
      one_minus_decay[i] = x[i] < 0.05 ? taylor_value : direct_value;
      series_tail[i] = x[i] < 0.05 ? tail_by_series : tail_by_difference;
    }
  }

  Values compute_variance() const { return 2 * series_tail + one_minus_decay.square(); }

  Values x, decay, one_minus_decay, series_tail;
};

/// The integral from the origin of a stationary Ornstein-Uhlenbeck velocity. It is scaled to variance 1 at the mean
/// elapsed time, so that both limits are finite: a random slope as alpha tends to 0, and Brownian motion as alpha tends
/// to infinity. phi is log(alpha * mean elapsed time), unless alpha is fixed.
class Iou final : public Structure {
 public:
  Iou(const SeriesIndex& schedule, const Options& options)
      : origin_(get_option<double>(options, "origin").value_or(0)),
        fixed_alpha_(get_option<double>(options, "alpha")),
        elapsed_times_(summarise_elapsed_times(schedule, origin_)),
        lags_(summarise_lags(schedule)) {
    if (fixed_alpha_ && !(std::abs(to_phi(*fixed_alpha_)) < 100)) {
      throw ModelError(format_message("alpha = ", *fixed_alpha_, " is out of range for times of about ",
                                      elapsed_times_.mean_elapsed, "."));
    }
  }

 private:
  double to_alpha(const Vector& phi) const {
    return fixed_alpha_ ? *fixed_alpha_ : std::exp(phi[0]) / elapsed_times_.mean_elapsed;
  }
  double to_phi(double alpha) const override { return std::log(alpha * elapsed_times_.mean_elapsed); }
  double get_typical_gap() const { return std::min(lags_.median_gap, elapsed_times_.max_elapsed); }

  Box compute_bounds() const override {
    if (fixed_alpha_) return {};
    const double min_gap = std::min(lags_.min_gap, elapsed_times_.min_elapsed);
    return {Vector::Constant(1, to_phi(1e-9 / elapsed_times_.max_elapsed)), Vector::Constant(1, to_phi(1e9 / min_gap))};
  }
  std::vector<Vector> list_starts() const override {
    if (fixed_alpha_) return {Vector()};
    std::vector<Vector> starts;
    for (double correlation_time : {std::sqrt(get_typical_gap() * elapsed_times_.max_elapsed), get_typical_gap() / 4,
                                    4 * elapsed_times_.max_elapsed})
      starts.push_back(Vector::Constant(1, to_phi(1 / correlation_time)));
    return starts;
  }
  Prior make_default_prior(Index) const override {
    return Prior::normal_from_interval(to_phi(0.1 / elapsed_times_.max_elapsed), to_phi(10 / get_typical_gap()));
  }

  void report(const Vector& phi, ParameterReport& report) const override {
    const double rate = to_alpha(phi),
                 velocity_variance = rate * rate / compute_iou_variance(rate * elapsed_times_.mean_elapsed).value;
    report.add(2 * rate * velocity_variance, ParameterKind::kVariance, "sigma2");
    if (fixed_alpha_) return;
    report.add(rate, ParameterKind::kPositive, "alpha");
    report.add(2 * velocity_variance / rate, ParameterKind::kVariance, "diffusion");
    report.add(velocity_variance, ParameterKind::kVariance, "var(velocity)");
    if (std::abs(phi[0]) < 10) return;
    const auto entries = std::span(report.entries).last(4);
    if (phi[0] <= compute_bounds().lower[0]) entries[0].limit = entries[1].limit = 0, entries[2].limit = kInfinity;
    if (phi[0] >= compute_bounds().upper[0]) entries[0].limit = entries[1].limit = entries[3].limit = kInfinity;
  }

  void evaluate_process(const Vector& phi, const VectorView& earlier, const VectorView& later, VectorRef values,
                        MatrixRef jacobian) const override {
    const double rate = to_alpha(phi);
    const auto [normalization, elasticity] = compute_iou_variance(rate * elapsed_times_.mean_elapsed);
    for (Index block_start = 0; block_start < values.size(); block_start += kBlockSize) {
      const Block earlier_times = load_block(earlier, block_start);
      const IouTerms<Block> elapsed(rate * (earlier_times - origin_)),
          lag(rate * (load_block(later, block_start) - earlier_times));
      const Block value = (elapsed.compute_variance() + elapsed.one_minus_decay * lag.one_minus_decay) / normalization;
      store_block(value, values, block_start);
      if (fixed_alpha_) continue;
      const Block derivative = elapsed.x * (2 * elapsed.one_minus_decay + elapsed.decay * lag.one_minus_decay) +
                               elapsed.one_minus_decay * lag.x * lag.decay;
      store_block(derivative / normalization - elasticity * value, jacobian.col(0), block_start);
    }
  }
  bool is_stationary() const override { return false; }
  double origin() const override { return origin_; }

  std::optional<StateSpace> state_space() const override { return StateSpace{.dynamic_state_count = 2}; }
  void compute_transitions(const Vector& phi, const Block& gaps, TransitionBlock& step) const override {
    const double rate = to_alpha(phi);
    const auto [normalization, elasticity] = compute_iou_variance(rate * elapsed_times_.mean_elapsed);
    const double scale = 1 / std::sqrt(normalization);
    const IouTerms<Block> gap(rate * gaps);
    auto& [transition, derivative] = step;
    transition.decay = gap.decay;
    transition.noise = gap.one_minus_decay * (1 + gap.decay);
    transition.drift = scale * gap.one_minus_decay;
    transition.position_decay.setOnes();
    transition.position_noise = (2 / normalization) * gap.series_tail;
    transition.cross_noise = transition.drift * gap.one_minus_decay;
    derivative.decay = -gap.x * gap.decay;
    derivative.noise = -2 * gap.decay * derivative.decay;
    derivative.drift = -scale * derivative.decay - (elasticity / 2) * transition.drift;
    derivative.position_decay.setZero();
    derivative.position_noise = 2 * gap.x * transition.drift.square() - elasticity * transition.position_noise;
    derivative.cross_noise = -2 * transition.drift * derivative.decay - (elasticity / 2) * transition.cross_noise;
  }

  double origin_;
  std::optional<double> fixed_alpha_;
  ElapsedTimeSummary elapsed_times_;
  LagSummary lags_;
};

}  // namespace

IouVariance compute_iou_variance(double x) {
  using ScalarArray = Eigen::Array<double, 1, 1>;
  const IouTerms<ScalarArray> elapsed(ScalarArray::Constant(x));
  return {elapsed.compute_variance()[0], 2 * x * elapsed.one_minus_decay[0] / elapsed.compute_variance()[0]};
}

StructureEntry iou() { return {.name = "iou", .make = make_structure<Iou>}; }

}  // namespace longcop::serial
