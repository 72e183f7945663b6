#include "longcop/covariance/parameterization.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "longcop/runtime/exceptions.hpp"

namespace longcop::covariance {
namespace {
/// Bounds each standard deviation at about 1e5 times the residual's. At larger ratios, rounding error dominates.
constexpr double kMaxLogRatio = 12;
}  // namespace

void Components::set_zero_like(const Components& other_components) {
  g.setZero(other_components.g.rows(), other_components.g.cols());
  phi.setZero(other_components.phi.size());
  white_variance = 0;
  ratios.setZero(other_components.ratios.size());
}

Components& Components::operator+=(const Components& other_components) {
  g += other_components.g;
  phi += other_components.phi;
  white_variance += other_components.white_variance;
  ratios += other_components.ratios;
  return *this;
}

Parameterization::Parameterization(const std::vector<Index>& blocks, std::shared_ptr<const serial::Structure> structure,
                                   bool nugget, std::unique_ptr<const VarianceFunction> variance_function)
    : structure_(std::move(structure)),
      variance_function_(std::move(variance_function)),
      nugget_(nugget),
      ratio_count_(variance_function_->parameter_count()) {
  for (Index block_size : blocks) {
    for (Index column = 0; column < block_size; ++column) {
      for (Index row = column; row < block_size; ++row)
        factor_entries_.push_back({effect_count_ + row, effect_count_ + column});
    }
    effect_count_ += block_size;
  }
  const Box serial_bounds = structure_->compute_bounds();
  serial_parameter_count_ = serial_bounds.lower.size();
  bounds_.upper = Vector::Constant(root_count() + serial_parameter_count_ + ratio_count_, kMaxLogRatio);
  bounds_.lower = -bounds_.upper;
  get_serial_part(bounds_.lower) = serial_bounds.lower;
  get_serial_part(bounds_.upper) = serial_bounds.upper;
}

bool Parameterization::is_standard_deviation(Index i) const {
  if (i >= std::ssize(factor_entries_)) return i < root_count();
  return factor_entries_[i].row == factor_entries_[i].column;
}

std::string Parameterization::get_parameter_name(Index i, std::span<const std::string> effect_names) const {
  if (i >= root_count() + serial_parameter_count_)
    return variance_function_->describe_parameter(i - root_count() - serial_parameter_count_);
  if (i >= root_count()) return structure_->get_parameter_name(i - root_count());
  if (i == std::ssize(factor_entries_)) return "var(nugget)";
  const auto [row, column] = factor_entries_[i];
  if (row != column) return format_message("cov(", effect_names[column], ", ", effect_names[row], ")");
  const bool is_conditional = std::ranges::count(factor_entries_, row, &Entry::row) > 1;
  return format_message("var(", effect_names[row], ")", is_conditional ? " given the earlier effects" : "");
}

Matrix Parameterization::to_cholesky_factor(const Vector& x) const {
  Matrix lower = Matrix::Zero(effect_count_, effect_count_);
  for (Index i = 0; const auto [row, column] : factor_entries_) lower(row, column) = std::sinh(x[i++]);
  return lower;
}

double Parameterization::get_nugget_variance(const Vector& x) const {
  return nugget_ ? std::pow(std::sinh(x[root_count() - 1]), 2) : 0;
}

Components Parameterization::to_components(const Vector& x) const {
  const Matrix lower = to_cholesky_factor(x);
  Components components{.g = lower.lazyProduct(lower.transpose()),
                        .phi = get_serial_part(x),
                        .ratios = variance_function_->compute_ratios(get_variance_part(x))};
  Vector unused = Vector::Zero(serial_parameter_count_);
  components.white_variance = structure_->compute_white_variance(components.phi, unused) + get_nugget_variance(x);

  return components;
}

Vector Parameterization::compute_gradient(const Vector& x, const Components& derivatives) const {
  Vector gradient = Vector::Zero(size());
  const Matrix factor_gradient = 2 * derivatives.g.lazyProduct(to_cholesky_factor(x));
  for (Index i = 0; const auto [row, column] : factor_entries_) {
    gradient[i] = factor_gradient(row, column) * std::cosh(x[i]);
    ++i;
  }
  if (nugget_) gradient[root_count() - 1] = derivatives.white_variance * std::sinh(2 * x[root_count() - 1]);
  auto phi_gradient = get_serial_part(gradient);
  structure_->compute_white_variance(get_serial_part(x), phi_gradient);
  phi_gradient = derivatives.white_variance * phi_gradient + derivatives.phi;
  variance_function_->apply_chain_rule(get_variance_part(x), derivatives.ratios, get_variance_part(gradient));
  return gradient;
}

Vector Parameterization::make_point(double effect_sd, double nugget_sd, const Vector& phi) const {
  Vector x = Vector::Zero(size());
  for (Index i = 0; i < std::ssize(factor_entries_); ++i) x[i] = is_standard_deviation(i) ? std::asinh(effect_sd) : 0;
  if (nugget_) x[root_count() - 1] = std::asinh(nugget_sd);
  get_serial_part(x) = phi;
  return x;
}

Vector Parameterization::make_point(const Matrix& factor, double nugget_sd, const Vector& phi,
                                    const Vector& ratios) const {
  Vector x = make_point(0, nugget_sd, phi);
  for (Index i = 0; const auto [row, column] : factor_entries_) x[i++] = std::asinh(factor(row, column));
  variance_function_->invert_ratios(ratios, get_variance_part(x));
  return x;
}

Vector Parameterization::make_generic_point() const {
  Vector x = make_point(0.7, 0.6, structure_->list_starts().front());
  for (Index i = 0; i < size(); ++i) x[i] += 0.1 * std::sin(static_cast<double>(1 + i * i));
  return x.cwiseMax(bounds_.lower).cwiseMin(bounds_.upper);
}

}  // namespace longcop::covariance
