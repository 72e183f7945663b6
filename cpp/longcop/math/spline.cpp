#include "longcop/math/spline.hpp"

#include <algorithm>
#include <vector>

#include "longcop/runtime/exceptions.hpp"

namespace longcop {

void fill_spline_basis(Index degree, const VectorView& breakpoints, const VectorView& times, MatrixRef values) {
  const Index interval_count = breakpoints.size() - 1;
  if (degree < 0 || interval_count < 1 || values.rows() != times.size() || values.cols() != interval_count + degree) {
    throw DataError(format_message("Inconsistent spline arguments: degree is ", degree, ", breakpoints has ",
                                   breakpoints.size(), " values, times has ", times.size(), " and values has shape (",
                                   values.rows(), ", ", values.cols(), ")."));
  }
  const auto get_knot = [&](Index i) { return breakpoints[std::clamp<Index>(i, 0, interval_count)]; };
  // inverse_spans[d - 1](r, interval) is the reciprocal of the support's length for the r-th B-spline of degree d - 1
  // that is nonzero on that interval.
  std::vector<Matrix> inverse_spans;
  for (Index d = 1; d <= degree; ++d) {
    inverse_spans.push_back(Matrix::NullaryExpr(d, interval_count, [&](Index r, Index interval) {
      return 1 / (get_knot(interval + r + 1) - get_knot(interval + r + 1 - d));
    }));
  }
  values.setZero();
  Vector basis(degree + 1);
  for (Index i = 0; i < times.size(); ++i) {
    const double clamped_time = std::clamp(times[i], breakpoints[0], breakpoints[interval_count]);
    const Index interval = (breakpoints.segment(1, interval_count - 1).array() <= clamped_time).count();
    basis[0] = 1;
    // This is the Cox-de Boor recursion. Its last stage is linear in x, and the B-spline's derivative is `degree` times
    // that stage's, so evaluating the last stage at the shifted x extrapolates linearly.
    for (Index d = 1; d <= degree; ++d) {
      const double x =
          d < degree ? clamped_time : clamped_time + static_cast<double>(degree) * (times[i] - clamped_time);
      double carry = 0;
      for (Index r = 0; r < d; ++r) {
        const double scaled_basis = basis[r] * inverse_spans[d - 1](r, interval);
        basis[r] = carry + (get_knot(interval + r + 1) - x) * scaled_basis;
        carry = (x - get_knot(interval + r + 1 - d)) * scaled_basis;
      }
      basis[d] = carry;
    }
    for (Index r = 0; r <= degree; ++r) values(i, interval + r) = basis[r];
  }
}

}  // namespace longcop
