#include "longcop/covariance/structures/decaying.hpp"

namespace longcop::serial {
namespace {

/// The correlation rho^lag. Lags are measured in steps of their greatest common divisor, and tanh(phi) is the
/// correlation at one step, because the gradient with respect to rho vanishes at 0 if no lag is 1. If the step is even,
/// the sign of rho is not identified.
class Ar1 final : public DecayingStructure {
 public:
  explicit Ar1(const SeriesIndex& schedule)
      : step_(find_integer_step(schedule, "ar1")), lags_(summarise_lags(schedule)) {}

 private:
  bool allows_negative_rho() const { return std::fmod(step_, 2) == 1; }
  double range_to_phi(double range) const { return std::atanh(std::exp(-step_ / range)); }

  Box compute_bounds() const override {
    const double limit = std::min(14 + std::log(lags_.median_gap / step_) / 2, 17.0);
    return {Vector::Constant(1, allows_negative_rho() ? -limit : 0), Vector::Constant(1, limit)};
  }
  std::vector<Vector> list_starts() const override {
    std::vector<Vector> starts;
    for (double range : list_starting_ranges(lags_)) starts.push_back(Vector::Constant(1, range_to_phi(range)));
    if (allows_negative_rho()) starts.push_back(-starts.front());
    return starts;
  }
  void report(const Vector& phi, ParameterReport& report) const override {
    report.add(std::copysign(std::pow(std::abs(std::tanh(phi[0])), 1 / step_), phi[0]), ParameterKind::kCorrelation,
               "rho");
  }
  double to_phi(double rho) const override { return std::atanh(std::copysign(std::pow(std::abs(rho), step_), rho)); }
  /// The prior is uniform in the one-step correlation, and has more mass near 1 in magnitude if visits are many steps
  /// apart.
  Prior make_default_prior(Index) const override {
    return Prior::logistic(0, 0.5 + std::log(lags_.median_gap / step_) / 4);
  }

  std::string validate_prediction_time(const Vector& phi, double time, double reference_time) const override {
    if (phi[0] >= 0 || is_integer(time - reference_time)) return {};
    return "A negative AR(1) correlation, as the estimate or in any draw, is defined only at whole steps from the "
           "subject's "
           "visits. Use the 'exponential' structure, or a prior that keeps rho above 0.";
  }

  // The data's lags are integer multiples of the step, but a prediction's lags may be fractional.
  Correlation compute_correlation(double phi, const Block& lags) const override {
    const double rho = std::copysign(std::max(std::abs(std::tanh(phi)), 1e-40), phi), magnitude = std::abs(rho);
    const Block finite_lags = lags.min(0x1p52), steps = finite_lags * (1 / step_);
    const double rate = magnitude < 0.5 ? -std::log(magnitude) : 2 * std::atanh(std::exp(-2 * std::abs(phi)));
    const Block exponent = (steps * rate).min(rate + kNegligibleExponent);
    Block value = (-exponent).exp();
    if (rho < 0) value = where((0.5 * finite_lags.rint()).floor() == 0.5 * finite_lags.rint(), value, -value);
    return {value, steps * value * (1 / (rho * std::pow(std::cosh(phi), 2))), exponent};
  }

  double step_;
  LagSummary lags_;
};

}  // namespace

StructureEntry ar1() { return {.name = "ar1", .make = make_structure<Ar1>}; }

}  // namespace longcop::serial
