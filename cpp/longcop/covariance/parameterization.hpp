#pragma once

#include <memory>
#include <vector>

#include "longcop/covariance/serial/structure.hpp"
#include "longcop/covariance/variance_function.hpp"

namespace longcop::covariance {

/// A subject's covariance divided by the residual variance is Z g Z' + D (process(phi) + white_variance I) D, where the
/// diagonal of D has the `ratios` of the rows' groups. This type also stores gradients with respect to these fields, in
/// which case `ratios` is the gradient with respect to the log ratios.
struct Components {
  Matrix g;
  Vector phi;
  double white_variance = 0;
  Vector ratios;

  void set_zero_like(const Components& other_components);
  Components& operator+=(const Components& other_components);
};

/// A point in a covariance model's parameter space.
struct Parameters {
  /// The optimiser's coordinates: see `Parameterization`.
  Vector x;
  /// The residual variance, in the data's units.
  double scale;
};

/// Maps the optimiser's parameters x to `Components`. In order, x contains the Cholesky factors of g's blocks, the
/// nugget's standard deviation if there is a nugget, phi, and the variance function's parameters.
///
/// The first two kinds are square roots of variances, called roots, and are stored as their asinh. Their signs are
/// unconstrained, so a variance of 0 is an interior point and needs no bound. The asinh scale makes the search approach
/// a residual variance of 0 geometrically.
class Parameterization {
 public:
  Parameterization(const std::vector<Index>& blocks, std::shared_ptr<const serial::Structure> structure, bool nugget,
                   std::unique_ptr<const VarianceFunction> variance_function);

  const serial::Structure& structure() const { return *structure_; }
  const VarianceFunction& variance_function() const { return *variance_function_; }
  Index size() const { return bounds_.lower.size(); }
  Index root_count() const { return std::ssize(factor_entries_) + nugget_; }
  Index serial_parameter_count() const { return serial_parameter_count_; }
  /// Returns the segment of `x` that corresponds to phi.
  template <class Values>
  auto get_serial_part(Values&& x) const {
    return x.segment(root_count(), serial_parameter_count_);
  }
  /// Returns the segment of `x` that corresponds to the variance function's parameters.
  template <class Values>
  auto get_variance_part(Values&& x) const {
    return x.tail(ratio_count_);
  }
  bool has_nugget() const { return nugget_; }
  /// Returns whether x[i] is a standard deviation, for which 0 is a boundary of the model.
  bool is_standard_deviation(Index i) const;
  /// Returns the name of x[i] for messages, given the names of the random effects.
  std::string get_parameter_name(Index i, std::span<const std::string> effect_names) const;
  const Box& bounds() const { return bounds_; }

  Components to_components(const Vector& x) const;
  double get_nugget_variance(const Vector& x) const;
  /// Converts `derivatives`, a gradient with respect to the components, to the gradient with respect to `x`.
  Vector compute_gradient(const Vector& x, const Components& derivatives) const;

  /// Returns the x with uncorrelated random effects, equal group variances, and the given relative standard deviations.
  Vector make_point(double effect_sd, double nugget_sd, const Vector& phi) const;
  /// Inverts `to_components`, given the lower-triangular `factor` of g and the nugget's standard deviation.
  Vector make_point(const Matrix& factor, double nugget_sd, const Vector& phi, const Vector& ratios) const;
  /// Returns an interior point whose parameters satisfy no special relation.
  Vector make_generic_point() const;

 private:
  Matrix to_cholesky_factor(const Vector& x) const;

  struct Entry {
    Index row, column;
  };
  std::vector<Entry> factor_entries_;
  std::shared_ptr<const serial::Structure> structure_;
  std::unique_ptr<const VarianceFunction> variance_function_;
  bool nugget_;
  Index effect_count_ = 0, serial_parameter_count_, ratio_count_;
  Box bounds_;
};

}  // namespace longcop::covariance
