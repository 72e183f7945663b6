#include "longcop/math/chebyshev.hpp"

#include <cmath>

namespace longcop::chebyshev {
namespace {

/// Returns cos(pi i / 2n) for i in [0, 4n), which is one period. The symmetries of the cosine hold exactly.
Vector compute_cosine_table(Index node_count) {
  Vector table(4 * node_count);
  for (Index i = 0; i <= node_count; ++i) {
    const double cosine = std::sin(kPi * static_cast<double>(node_count - i) / static_cast<double>(2 * node_count));
    table[i] = table[(4 * node_count - i) % (4 * node_count)] = cosine;
    table[2 * node_count - i] = table[2 * node_count + i] = -cosine;
  }
  return table;
}

}  // namespace

Vector compute_nodes(Index node_count) { return compute_cosine_table(node_count)(Eigen::seqN(1, node_count, 2)); }

Vector interpolate(const VectorView& values) {
  const Index node_count = values.size();
  const Vector table = compute_cosine_table(node_count);
  Vector coefficients = Vector::Zero(node_count);
  for (Index k = 0; k < node_count; ++k) {
    for (Index i = 0, angle_index = k; i < node_count; ++i, angle_index += 2 * k) {
      if (angle_index >= 4 * node_count) angle_index -= 4 * node_count;
      coefficients[k] += values[i] * table[angle_index];
    }
  }
  coefficients[0] /= 2;
  return coefficients * (2 / static_cast<double>(node_count));
}

Vector evaluate_polynomials(double t, Index term_count) {
  Vector values(term_count);
  for (Index k = 0; k < term_count; ++k) values[k] = k == 0 ? 1 : k == 1 ? t : 2 * t * values[k - 1] - values[k - 2];
  return values;
}

Block evaluate(const VectorView& coefficients, const Block& t) {
  // Clenshaw's recurrence runs on four vector registers at a time, which hides its latency without spilling registers.
  constexpr Index kStride = std::max(4, EIGEN_MAX_STATIC_ALIGN_BYTES / 2);
  using Segment = Eigen::Array<double, kStride, 1>;
  Block sum;
  for (Index start_index = 0; start_index < kBlockSize; start_index += kStride) {
    const Segment two_t = 2 * t.segment<kStride>(start_index);
    Segment b1 = Segment::Zero(), b2 = Segment::Zero();
    for (Index k = coefficients.size() - 1; k > 0; --k) {
      const Segment b0 = two_t * b1 + (coefficients[k] - b2);
      b2 = b1;
      b1 = b0;
    }
    sum.segment<kStride>(start_index) = 0.5 * two_t * b1 + (coefficients[0] - b2);
  }
  return sum;
}

}  // namespace longcop::chebyshev
