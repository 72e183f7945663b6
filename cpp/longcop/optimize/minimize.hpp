#pragma once

#include <functional>

#include "longcop/math/types.hpp"

namespace longcop {

/// Lower and upper bounds for each parameter.
struct Box {
  Vector lower, upper;
};

/// A smooth objective function, whose parameters each have a scale of about 1.
class Objective {
 public:
  virtual ~Objective() = default;
  /// Returns the value at `x`, or infinity where the function is undefined. Fills `gradient` unless it is null.
  virtual double compute_value(const Vector& x, Vector* gradient) = 0;
  /// Returns the Hessian at `x`. The default uses one-sided differences of `gradient`, backward at the upper bounds of
  /// `box`.
  virtual Matrix compute_hessian(const Vector& x, const Vector& gradient, const Box& box);
};

struct Minimum {
  Vector x, gradient;
  Matrix hessian;
  double value = kInfinity;
  /// Whether g' H^-1 g < 1e-8 over the parameters without an active bound, and no direction of negative curvature
  /// decreases the objective.
  bool converged = false;
};

/// Minimises `objective` within `box` by Newton's method, with BFGS updates between Hessian evaluations. It handles
/// flat directions and saddle points.
/// @param objective The function to minimise.
/// @param box The bounds of the parameters.
/// @param initial_point The initial parameters, which are clamped to `box`.
/// @param initial_hessian An approximation of the Hessian at `initial_point`, or an empty matrix.
/// @param is_trusted Optional. If it returns true at a stationary point, the BFGS approximation is accepted as the
///   final Hessian.
/// @return The last accepted point, with its value, gradient, Hessian and convergence status.
Minimum minimize(Objective& objective, const Box& box, const Vector& initial_point, const Matrix& initial_hessian = {},
                 const std::function<bool(const Vector&)>& is_trusted = {});

}  // namespace longcop
