#include "longcop/math/basis.hpp"

#include <cmath>
#include <span>

#include "longcop/math/linalg.hpp"
#include "longcop/runtime/exceptions.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop {
namespace {

/// The minimum fraction of a column's norm that must lie outside the span of the preceding columns. A duplicate column
/// that was rounded to 12 digits in a text file is below this tolerance, and a cubic in calendar years is above it.
constexpr double kAliasingTolerance = 1e-10;
/// The same fraction for the response, below which it counts as fitted exactly.
constexpr double kExactFitTolerance = 1e-12;
/// The limit on a column's magnitude and its reciprocal, so that squared variances neither overflow nor underflow.
constexpr double kMaxMagnitude = 1e60;

using Names = std::span<const std::string>;

/// Returns R in the decomposition [left_columns right_columns] = QR, where the columns of Q have mean square 1.
Matrix compute_qr_triangle(const MatrixView& left_columns, const MatrixView& right_columns, Names names) {
  const Index row_count = left_columns.rows(), column_count = left_columns.cols() + right_columns.cols();
  Matrix upper_triangle = Matrix::Zero(column_count, column_count),
         buffer(std::min<Index>(row_count, column_count > 8 ? 256 : 512), column_count);
  Vector max_magnitudes = Vector::Zero(column_count);
  for (Index start_index = 0; start_index < row_count; start_index += buffer.rows()) {
    check_interrupt();
    auto chunk = buffer.topRows(std::min(buffer.rows(), row_count - start_index));
    chunk.leftCols(left_columns.cols()) = left_columns.middleRows(start_index, chunk.rows());
    chunk.rightCols(right_columns.cols()) = right_columns.middleRows(start_index, chunk.rows());
    for (Index j = 0; j < column_count; ++j)
      max_magnitudes[j] = std::max(max_magnitudes[j], chunk.col(j).cwiseAbs().maxCoeff());
    update_qr_triangle(chunk, upper_triangle);
  }
  for (Index j = 0; j < column_count; ++j) {
    if (max_magnitudes[j] == 0 || (max_magnitudes[j] < kMaxMagnitude && max_magnitudes[j] > 1 / kMaxMagnitude))
      continue;
    throw DataError(format_message("The values of '", names[j], "' have magnitude ", max_magnitudes[j], ", outside ",
                                   1 / kMaxMagnitude, " to ", kMaxMagnitude, ". Change their units."));
  }
  return upper_triangle / std::sqrt(static_cast<double>(row_count));
}

Matrix invert_upper_triangle(const Matrix& upper_triangle) {
  Matrix lower_triangle = upper_triangle.transpose();
  invert_lower_in_place(lower_triangle);
  return lower_triangle.transpose();
}

bool is_linearly_dependent(const Matrix& upper_triangle, Index j, double tolerance) {
  return !(std::abs(upper_triangle(j, j)) > tolerance * upper_triangle.col(j).norm());
}

/// Returns the quoted names of the preceding columns of which column `j` is a linear combination.
std::string format_collinear_columns(const Matrix& upper_triangle, Index j, Names names) {
  const Vector coefficients = invert_upper_triangle(upper_triangle.topLeftCorner(j, j)) * upper_triangle.col(j).head(j);
  std::string list;
  for (Index i = 0, listed_count = 0; i < j; ++i) {
    if (std::abs(coefficients[i]) * upper_triangle.col(i).norm() <= 1e-7 * upper_triangle.col(j).norm()) continue;
    if (++listed_count > 6) return list + " and others";
    list += (list.empty() ? "'" : ", '") + names[i] + "'";
  }
  return list;
}

void check_no_aliasing(const Matrix& upper_triangle, Index column_count, Names names, const char* kind,
                       const char* remedy) {
  for (Index j = 0; j < column_count; ++j) {
    if (!is_linearly_dependent(upper_triangle, j, kAliasingTolerance)) continue;
    const std::string collinear_columns = format_collinear_columns(upper_triangle, j, names);
    throw AliasedTermError(
        format_message(
            "The ", kind, " '", names[j], "' is aliased: ",
            collinear_columns.empty() ? "it is 0 in every row" : "it is a linear combination of " + collinear_columns,
            ". ", remedy),
        names[j]);
  }
}

}  // namespace

Matrix compute_fixed_basis(const MatrixView& x, const VectorView& y, Names names) {
  const Index coefficient_count = x.cols();
  if (y.size() <= coefficient_count) {
    throw DataError(
        format_message("There are ", y.size(), " complete rows for ", coefficient_count,
                       " fixed effects, so there are no residual degrees of freedom to estimate a variance."));
  }
  const Matrix upper_triangle = compute_qr_triangle(x, y, names);
  check_no_aliasing(upper_triangle, coefficient_count, names, "term",
                    "Remove it from the model, or merge factor levels that the rows do not distinguish.");
  if (y.minCoeff() == y.maxCoeff()) {
    throw DataError(format_message("The response '", names[coefficient_count],
                                   "' is constant, so there is no variation to model."));
  }
  if (is_linearly_dependent(upper_triangle, coefficient_count, kExactFitTolerance)) {
    throw DataError(format_message("The response '", names[coefficient_count], "' is fitted exactly by ",
                                   format_collinear_columns(upper_triangle, coefficient_count, names),
                                   ", so there is no variation left to model."));
  }
  return invert_upper_triangle(upper_triangle);
}

Matrix compute_random_basis(const MatrixView& z, std::span<const Index> blocks, Names names) {
  const Index effect_count = z.cols();
  const Matrix upper_triangle = compute_qr_triangle(z, z.leftCols(0), names);
  check_no_aliasing(upper_triangle, effect_count, names, "random effect",
                    "Remove it. A part such as (t | id) includes an intercept; (0 + t | id) does not.");
  Matrix basis = Matrix::Zero(effect_count, effect_count);
  for (Index first_column = 0; Index block_size : blocks) {
    Matrix columns = upper_triangle.middleCols(first_column, block_size),
           block_triangle = Matrix::Zero(block_size, block_size);
    update_qr_triangle(columns, block_triangle);
    basis.block(first_column, first_column, block_size, block_size) = invert_upper_triangle(block_triangle);
    first_column += block_size;
  }
  return basis;
}

}  // namespace longcop
