#pragma once

#include <optional>
#include <vector>

#include "longcop/mixed/likelihood.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::mixed {

/// The gradient with respect to a standard deviation vanishes at 0, so a search that starts there stalls. A start at
/// this value does not.
inline constexpr double kBoundaryOffset = 0.15;

/// The structure's starting values of phi, followed by its moment estimate if it has one. If `is_well_supported`, every
/// parameter has enough subjects and `phi` contains only the moment estimate.
struct SerialStarts {
  std::vector<Vector> phi;
  bool is_well_supported = false;
};
SerialStarts find_serial_starts(const Design& design);

/// A limit or special case of the covariance model: `box` fixes the parameters that it lacks.
struct Submodel {
  Box box;
  Vector start;
};

/// Generates starting points for the loaded sample, so that at least one search reaches the global optimum.
class StartGenerator {
 public:
  explicit StartGenerator(Likelihood& likelihood);

  /// The starts that are used for every sample.
  const std::vector<Vector>& default_starts() const { return default_starts_; }
  /// Returns the optimum with the random effects fixed at a small variance, because from a default start the effects
  /// absorb the differences between subjects first. Returns `std::nullopt` for models and samples where that is
  /// harmless.
  std::optional<Vector> fit_errors_first() const;
  /// Scans the single serial parameter, including its lower limit, and returns the point of lowest deviance if that is
  /// below the deviance of `best_optimum`. With irregular times, a few close visits with similar values can create an
  /// optimum between two starting ranges.
  std::optional<Vector> scan_serial_parameter(const Minimum& best_optimum) const;

  /// Returns the submodels that can have an optimum which the search of the full model misses.
  std::vector<Submodel> list_submodels() const;
  /// Returns `x` with its single serial parameter moved from a limit to the nearest value among the default starts.
  Vector move_off_limit(Vector x) const;

  /// Returns the number of random starts. `is_unreliable` means that the best result so far is not a regular optimum,
  /// and `has_multiple_optima` that the searches have reached distinct optima.
  Index count_random_starts(bool is_unreliable, bool has_multiple_optima) const;
  /// Draws a start whose kind cycles with `start_index`: near a default start, far from one, with large and nearly
  /// collinear effects, or with nearly singular errors. The optima that the default starts miss mostly lie on the last
  /// two boundaries.
  Vector draw_random_start(Index start_index, Rng& rng) const;

 private:
  Likelihood& likelihood_;
  const Design& design_;
  const Parameterization& parameterization_;
  std::vector<Vector> default_starts_;
  /// Whether the sample is so small that local optima and unbounded likelihoods are common.
  bool is_small_sample_;
};

}  // namespace longcop::mixed
