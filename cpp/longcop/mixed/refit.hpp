#pragma once

#include <optional>
#include <vector>

#include "longcop/mixed/search.hpp"

namespace longcop::mixed {

/// An estimate, with the design and the method that produced it.
struct FittedModel {
  const Design& design;
  Estimate estimate;
  bool reml;
};

/// Returns the starting points for refits to resampled or simulated data.
std::vector<WarmStart> find_warm_starts(const FittedModel& original, int threads);

/// Fits one design to a sequence of samples. Each thread needs a separate instance.
class Refitter {
 public:
  Refitter(const FittedModel& original, const std::vector<WarmStart>& starts)
      : starts_(starts), likelihood_(original.design, original.reml, 1) {}

  /// Returns the estimate for `sample`, or `std::nullopt` if the fit fails. An aliased coefficient's value is
  /// arbitrary.
  std::optional<Estimate> refit(const Sample& sample);

  /// Fits a `sample` that is close to the previous one, starting from its optimum. The previous fit must have
  /// succeeded.
  std::optional<Estimate> refit_perturbed(const Sample& sample);

  /// Copies `estimate.beta` to `coefficients`, with NaN for those that are aliased in the last sample.
  void copy_coefficients(const Estimate& estimate, VectorRef coefficients) const;

  /// The likelihood, in which the last sample is loaded.
  Likelihood& likelihood() { return likelihood_; }

 private:
  std::optional<Estimate> get_last_estimate();

  const std::vector<WarmStart>& starts_;
  Likelihood likelihood_;
  Minimum last_optimum_;
};

}  // namespace longcop::mixed
