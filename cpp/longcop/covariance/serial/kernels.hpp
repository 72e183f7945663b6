#pragma once

#include <string>
#include <vector>

#include "longcop/covariance/serial/options.hpp"
#include "longcop/math/block.hpp"

namespace longcop::serial {

/// A convolution kernel, as a function of s = (time - knot) / width.
struct Kernel {
  struct Values {
    Block value;
    Block derivative;  // With respect to the log of the width.
  };

  std::string name;
  Values (*evaluate)(const Block& s);
  /// The correlation in the limit of dense knots, at a distance in widths. It is null if that limit is not stationary.
  Block (*correlation)(const Block& distance);
  /// The minimum estimated width, in knot spacings. At smaller widths the process splits into disconnected peaks.
  double min_width;
  /// Whether the kernel is 0 before the knot.
  bool is_causal;
  /// Whether the kernel's derivative with respect to the width is continuous.
  bool is_smooth = true;

  /// Returns whether this is the IOU kernel, whose process starts at an origin with a random velocity.
  bool is_integrated() const { return correlation == nullptr; }
};

/// Returns the kernel that the option `kernel` names. The default is "gaussian".
const Kernel& find_kernel(const Options& options);

Vector compute_covariogram(const Kernel& kernel, const VectorView& distances);

/// Returns the option `knots` if it is a list of positions. If it is a count, returns that many equally spaced knots
/// for data from `first_time` to `last_time`.
std::vector<double> compute_knot_positions(const Options& options, double first_time, double last_time);

}  // namespace longcop::serial
