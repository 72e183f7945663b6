#include "longcop/covariance/serial/kernels.hpp"

#include <algorithm>

#include "longcop/runtime/registry.hpp"

namespace longcop::serial {
namespace {

/// Values are clamped at exp(-kNegligibleExponent), which is negligible but whose products are not slow subnormals.
constexpr double kNegligibleExponent = 80;

Block compute_decay(const Block& exponent) { return (-exponent.max(0.0).min(kNegligibleExponent)).exp(); }
Block mask_before_knot(const Block& s, const Block& value) { return where(s < 0, 0.0, value); }

Kernel::Values evaluate_gaussian_kernel(const Block& s) {
  const Block square = s.square().min(2 * kNegligibleExponent), value = compute_decay(square / 2);
  return {value, square * value};
}

Kernel::Values evaluate_exponential_kernel(const Block& s) {
  const Block value = mask_before_knot(s, compute_decay(s));
  return {value, s.min(kNegligibleExponent) * value};
}

Kernel::Values evaluate_spherical_kernel(const Block& s) {
  return {mask_before_knot(s, (1 - s).max(0.0)), mask_before_knot(s, where(s >= 1, 0.0, s))};
}

Kernel::Values evaluate_biweight_kernel(const Block& s) {
  const Block square = s.square().min(1.0);
  return {(1 - square).square(), 4 * square * (1 - square)};
}

Kernel::Values evaluate_iou_kernel(const Block& s) {
  const Block elapsed = s.max(0.0).min(kNegligibleExponent);
  return {one_minus_exp(elapsed), -elapsed * compute_decay(elapsed)};
}

Block compute_gaussian_correlation(const Block& d) { return vexp(-d.square() / 4); }
Block compute_exponential_correlation(const Block& d) { return vexp(-d); }
Block compute_spherical_correlation(const Block& d) { return (1 - d.min(1.0)).square() * (1 + d.min(1.0) / 2); }
Block compute_biweight_correlation(const Block& distance) {
  const Block d = distance.min(2.0);
  return (2 - d).square().square() * (2 - d) * ((((d + 10) * d + 36) * d + 40) * d + 16) / 512;
}

}  // namespace

const Kernel& find_kernel(const Options& options) {
  static const std::vector<Kernel> kernels{
      {"gaussian", evaluate_gaussian_kernel, compute_gaussian_correlation, 0.5, false},
      {"exponential", evaluate_exponential_kernel, compute_exponential_correlation, 0.5, true},
      {"spherical", evaluate_spherical_kernel, compute_spherical_correlation, 1.25, true, false},
      {"biweight", evaluate_biweight_kernel, compute_biweight_correlation, 1, false},
      {"iou", evaluate_iou_kernel, nullptr, 0.05, true},
  };
  return find_entry(kernels, get_option<std::string>(options, "kernel").value_or("gaussian"), "kernel");
}

Vector compute_covariogram(const Kernel& kernel, const VectorView& distances) {
  if (kernel.is_integrated()) {
    throw ModelError("The IOU kernel's process is not stationary, so it has no covariogram. Use IOU().covariance.");
  }
  Vector values(distances.size());
  for (Index block_start = 0; block_start < values.size(); block_start += kBlockSize)
    store_block(kernel.correlation(load_block(distances, block_start).abs()), values, block_start);
  return values;
}

std::vector<double> compute_knot_positions(const Options& options, double first_time, double last_time) {
  if (const auto positions = get_option<std::vector<double>>(options, "knots")) return *positions;
  const Kernel& kernel = find_kernel(options);
  const double knot_count = get_option<double>(options, "knots").value_or(5);
  // This margin reproduces the knots of Salah (2019). A causal kernel needs both margins before the data, and a knot at
  // `last_time` would contribute nothing.
  const double margin = (last_time - first_time) * 2 / 9;
  double first_knot = first_time - margin, spacing = (last_time + margin - first_knot) / std::max(knot_count - 1, 1.0);
  if (kernel.is_integrated()) {
    const double origin = get_option<double>(options, "origin").value_or(0);
    spacing = (last_time - origin) / knot_count;
    first_knot = origin + spacing / 2;
  } else if (kernel.is_causal) {
    first_knot = first_time - 2 * margin;
    spacing = (last_time - first_knot) / knot_count;
  } else if (knot_count == 1) {
    first_knot = (first_time + last_time) / 2;
  }
  std::vector<double> knots(static_cast<std::size_t>(knot_count));
  for (double i = 0; double& knot : knots) knot = first_knot + i++ * spacing;
  return knots;
}

}  // namespace longcop::serial
