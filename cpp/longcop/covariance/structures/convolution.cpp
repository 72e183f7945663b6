#include <algorithm>
#include <cmath>

#include "longcop/covariance/serial/iou.hpp"
#include "longcop/covariance/serial/kernels.hpp"
#include "longcop/covariance/serial/structure.hpp"

namespace longcop::serial {
namespace {

/// Independent normal values at the knots, smoothed by a kernel. phi is log(width / knot spacing), unless the width is
/// fixed.
///
/// The IOU kernel is a quadrature of that process's stochastic integral, with alpha = 1 / width. Each knot represents
/// the noise of the time interval nearest to it, and one more basis function represents the velocity at the origin.
class Convolution final : public Structure {
 public:
  Convolution(const SeriesIndex& schedule, const Options& options)
      : kernel_(find_kernel(options)),
        fixed_width_(get_option<double>(options, "width")),
        first_time_(schedule.time.minCoeff()),
        last_time_(schedule.time.maxCoeff()),
        knots_(compute_knot_positions(options, first_time_, last_time_)) {
    if (kernel_.is_integrated()) {
      origin_ = get_option<double>(options, "origin").value_or(0);
      mean_elapsed_ = summarise_elapsed_times(schedule, origin_).mean_elapsed;
    }
    if (knots_.empty() || std::ranges::adjacent_find(knots_, std::greater_equal()) != knots_.end()) {
      throw DataError("The knots must increase, so a count of them needs more than one distinct time.");
    }
    if (knots_.front() < origin_) {
      throw ModelError(format_message("The knot at ", knots_.front(), " comes before the origin, ", origin_, "."));
    }
    const double total_range = std::max(last_time_, knots_.back()) - std::min(first_time_, knots_.front());
    spacing_ = knots_.size() > 1 ? (knots_.back() - knots_.front()) / (knot_count() - 1)
               : total_range > 0 ? total_range
                                 : 1;
    time_tolerance_ = 1e-13 * std::max({std::abs(first_time_), std::abs(last_time_), spacing_});
    if (kernel_.is_integrated()) compute_interval_lengths();
    check_knot_coverage(schedule);
    const Vector times = Vector::NullaryExpr(
        kBlockSize, [&](Index i) { return schedule.time[compute_golden_ratio_index(i, schedule.time.size())]; });
    normalization_ = std::max(compute_process_values(*this, list_starts().front(), times, times).mean(), 1e-4);
  }

 private:
  double knot_count() const { return static_cast<double>(knots_.size()); }
  Index basis_count() const { return std::ssize(knots_) + kernel_.is_integrated(); }
  double compute_time_span() const {
    return std::max(last_time_ - (kernel_.is_integrated() ? origin_ : first_time_), spacing_);
  }
  double to_width(const Vector& phi) const { return fixed_width_ ? *fixed_width_ : spacing_ * std::exp(phi[0]); }
  double to_phi(double width) const override { return std::log(width / spacing_); }

  void compute_interval_lengths() {
    for (std::size_t r = 0; r < knots_.size(); ++r) {
      const double interval_start = r == 0 ? origin_ : (knots_[r - 1] + knots_[r]) / 2;
      interval_lengths_.push_back(r + 1 < knots_.size() ? (knots_[r] + knots_[r + 1]) / 2 - interval_start
                                                        : 2 * (knots_[r] - interval_start));
    }
  }

  /// Throws unless some knot's kernel is non-negligible at some time. An estimated width is taken to be the range of
  /// the times, since an unbounded width would make the kernel constant and accept any knots.
  void check_knot_coverage(const SeriesIndex& schedule) const {
    const double width = fixed_width_.value_or(last_time_ > first_time_ ? last_time_ - first_time_ : spacing_);
    for (double knot : knots_) {
      for (Index block_start = 0; block_start < schedule.time.size(); block_start += kBlockSize) {
        if (any_lane(evaluate_kernel(knot, load_block(schedule.time, block_start), width).value > 1e-3)) return;
      }
    }
    throw DataError(format_message("The knots, from ", knots_.front(), " to ", knots_.back(),
                                   ", cover none of the times, which run from ", first_time_, " to ", last_time_,
                                   ". Move the knots, widen the kernel, or give a count of knots."));
  }

  /// Evaluates the kernel of `knot` at `times`. A time within rounding error of the knot is treated as equal to it,
  /// because some kernels are discontinuous there.
  Kernel::Values evaluate_kernel(double knot, const Block& times, double width) const {
    const Block elapsed = times - knot;
    return kernel_.evaluate(where(elapsed.abs() <= time_tolerance_, 0.0, elapsed * (1 / width)));
  }

  /// Approximates the typical sum of the squared basis functions. Dividing by it makes the process's variance nearly
  /// independent of `width`.
  IouVariance approximate_sum_of_squares(double width) const {
    if (kernel_.is_integrated()) {
      const auto [value, elasticity] = compute_iou_variance(mean_elapsed_ / width);
      return {normalization_ * value, -elasticity};
    }
    const double value = 1 / (1 / knot_count() + spacing_ / width);
    return {normalization_ * value, value * spacing_ / width};
  }

  Box compute_bounds() const override {
    if (fixed_width_) return {};
    return {Vector::Constant(1, std::log(kernel_.min_width)), Vector::Constant(1, to_phi(1e9 * compute_time_span()))};
  }
  std::vector<Vector> list_starts() const override {
    if (fixed_width_) return {Vector()};
    const double min_start = std::log(1.5 * kernel_.min_width),
                 max_start = std::max(to_phi(2 * compute_time_span()), min_start + 2);
    return {Vector::Constant(1, (min_start + max_start) / 2), Vector::Constant(1, min_start),
            Vector::Constant(1, max_start)};
  }
  bool is_smooth() const override { return kernel_.is_smooth || fixed_width_; }
  Prior make_default_prior(Index) const override {
    return Prior::normal_from_interval(compute_bounds().lower[0], to_phi(10 * compute_time_span()));
  }

  void report(const Vector& phi, ParameterReport& report) const override {
    const double kernel_width = to_width(phi),
                 variance = (kernel_.is_integrated() ? 2 / (kernel_width * kernel_width * kernel_width) : 1) /
                            approximate_sum_of_squares(kernel_width).value;
    const bool is_at_upper_limit = !fixed_width_ && phi[0] > 10 && phi[0] >= compute_bounds().upper[0];
    ReportedParameter& sigma2 = report.add(variance, ParameterKind::kVariance, "sigma2");
    if (is_at_upper_limit && kernel_.is_integrated()) sigma2.limit = 0;
    if (fixed_width_) return;
    ReportedParameter& reported_width = report.add(kernel_width, ParameterKind::kPositive, "width");
    if (is_at_upper_limit) reported_width.limit = kInfinity;
  }

  void evaluate_process(const Vector& phi, const VectorView& earlier, const VectorView& later, VectorRef values,
                        MatrixRef jacobian) const override {
    const Scaling scaling = compute_scaling(phi);
    for (Index block_start = 0; block_start < values.size(); block_start += kBlockSize) {
      const Block earlier_times = load_block(earlier, block_start), later_times = load_block(later, block_start);
      Block sum = Block::Zero(), derivative = Block::Zero();
      for (Index r = 0; r < basis_count(); ++r) {
        const Kernel::Values first_basis = evaluate_basis_function(r, scaling, earlier_times),
                             second_basis = evaluate_basis_function(r, scaling, later_times);
        sum += first_basis.value * second_basis.value;
        derivative += first_basis.value * second_basis.derivative + first_basis.derivative * second_basis.value;
      }
      store_block(sum, values, block_start);
      if (!fixed_width_) store_block(derivative, jacobian.col(0), block_start);
    }
  }
  bool is_stationary() const override { return false; }
  double origin() const override { return origin_; }
  Index max_rank() const override { return basis_count(); }

  std::optional<StateSpace> state_space() const override {
    return basis_count() <= kMaxStates ? std::optional(StateSpace{.basis_count = basis_count()}) : std::nullopt;
  }
  void evaluate_basis(const Vector& phi, const Block& times, std::span<Block> values,
                      std::span<Block> derivatives) const override {
    const Scaling scaling = compute_scaling(phi);
    for (Index r = 0; r < basis_count(); ++r) {
      const Kernel::Values basis_function = evaluate_basis_function(r, scaling, times);
      values[r] = basis_function.value;
      if (!derivatives.empty()) derivatives[r] = basis_function.derivative;
    }
  }

  struct Scaling {
    double width, factor, elasticity;
  };
  Scaling compute_scaling(const Vector& phi) const {
    const auto [sum, elasticity] = approximate_sum_of_squares(to_width(phi));
    return {to_width(phi), 1 / std::sqrt(sum), -elasticity / 2};
  }

  Kernel::Values evaluate_basis_function(Index r, Scaling scaling, const Block& times) const {
    if (r < std::ssize(interval_lengths_)) {
      scaling.factor *= std::sqrt(2 * interval_lengths_[r] / scaling.width);
      scaling.elasticity -= 0.5;
    }
    const auto [value, derivative] =
        evaluate_kernel(r < std::ssize(knots_) ? knots_[r] : origin_, times, scaling.width);
    return {scaling.factor * value, scaling.factor * (derivative + scaling.elasticity * value)};
  }

  const Kernel& kernel_;
  std::optional<double> fixed_width_;
  double first_time_, last_time_;
  std::vector<double> knots_, interval_lengths_;
  double origin_ = -kInfinity, mean_elapsed_ = 0, spacing_, time_tolerance_, normalization_ = 1;
};

}  // namespace

StructureEntry convolution() { return {.name = "convolution", .make = make_structure<Convolution>}; }

}  // namespace longcop::serial
