#pragma once

#include <cmath>
#include <limits>
#include <numbers>
#include <span>

#include <Eigen/Core>

namespace longcop {

using Index = Eigen::Index;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using IndexVector = Eigen::Matrix<Index, Eigen::Dynamic, 1>;
using VectorView = Eigen::Ref<const Vector>;
using MatrixView = Eigen::Ref<const Matrix>;
using VectorMap = Eigen::Map<const Vector>;
using MatrixMap = Eigen::Map<const Matrix>;
using IndexMap = Eigen::Map<const IndexVector>;
using VectorRef = Eigen::Ref<Vector>;
using MatrixRef = Eigen::Ref<Matrix>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kPi = std::numbers::pi;

/// @param values A contiguous array of doubles, which must outlive the result.
/// @return A mutable span over `values`.
template <class Contiguous>
std::span<double> as_span(Contiguous& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

/// @param values A vector or matrix, which must outlive the result.
/// @return A read-only map of `values`.
template <class Plain>
Eigen::Map<const Plain> as_map(const Plain& values) {
  return {values.data(), values.rows(), values.cols()};
}

/// @param indices A vector of indices.
/// @param end The exclusive upper bound.
/// @return Whether every element of `indices` is in [0, end).
template <class Indices>
bool is_in_range(const Indices& indices, Index end_index) {
  return indices.size() == 0 || (indices.minCoeff() >= 0 && indices.maxCoeff() < end_index);
}

/// @param dividend A nonnegative integer.
/// @param divisor A positive integer.
/// @return The quotient, rounded up.
constexpr Index ceil_divide(Index dividend, Index divisor) { return (dividend + divisor - 1) / divisor; }

/// Computes an element of a low-discrepancy sequence of indices. Unlike a fixed stride, golden-ratio spacing cannot
/// alias with a periodic visit schedule or with alternating treatment arms.
/// @param i The position in the sequence.
/// @param index_count The exclusive upper bound of the indices.
/// @return An index in [0, size).
inline Index compute_golden_ratio_index(Index i, Index index_count) {
  return static_cast<Index>(std::fmod(static_cast<double>(i) * std::numbers::phi, 1) *
                            static_cast<double>(index_count));
}

}  // namespace longcop
