#pragma once

#include <cmath>

#include "longcop/covariance/structures/decaying.hpp"

namespace longcop::serial {

/// A correlation that is a function of lag / range, with phi = log(range / median gap).
template <class Base>
class RangeStructure : public Base {
 public:
  explicit RangeStructure(const SeriesIndex& schedule) : lags_(summarise_lags(schedule)) {}

 protected:
  double to_inverse_range(double phi) const { return std::exp(-phi) / lags_.median_gap; }

 private:
  double to_phi(double range) const override { return std::log(range / lags_.median_gap); }
  /// Returns the lower bound of phi, at which even the closest visits are uncorrelated to machine precision.
  double compute_min_phi() const { return std::min(to_phi(lags_.min_gap / 40), -11.0); }

  Box compute_bounds() const override {
    return {Vector::Constant(1, compute_min_phi()), Vector::Constant(1, to_phi(1e9 * lags_.max_lag))};
  }
  std::vector<Vector> list_starts() const override {
    std::vector<Vector> starts;
    for (double range : list_starting_ranges(lags_)) starts.push_back(Vector::Constant(1, to_phi(range)));
    return starts;
  }
  void report(const Vector& phi, ParameterReport& report) const override {
    ReportedParameter& range = report.add(lags_.median_gap * std::exp(phi[0]), ParameterKind::kPositive, "range");
    if (phi[0] <= compute_min_phi()) range.limit = 0;
    if (phi[0] >= to_phi(1e9 * lags_.max_lag)) range.limit = kInfinity;
  }
  Prior make_default_prior(Index) const override {
    return Prior::normal_from_interval(to_phi(lags_.median_gap / 10), to_phi(10 * lags_.max_lag));
  }

  LagSummary lags_;
};

}  // namespace longcop::serial
