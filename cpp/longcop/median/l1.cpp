#include "longcop/median/l1.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "longcop/math/linalg.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop::median {
namespace {

using Array = Eigen::ArrayXd;
constexpr Index kRowsPerChunk = 512;
/// The ridge that is added to a Gram matrix, relative to its largest diagonal element.
constexpr double kRidgeFactor = 1e-14;
/// The iteration limit of the interior-point method.
constexpr int kMaxInteriorPointIterations = 150;
/// The tolerance on the norm of the dual residual, per row.
constexpr double kDualResidualTolerance = 1e-7;
/// If the Newton system is singular, a duality gap within this multiple of the tolerance counts as converged.
constexpr double kSingularToleranceFactor = 100;
/// A step covers at most this fraction of the distance to the boundary of the feasible region.
constexpr double kStepToBoundary = 0.9995;
/// The problem is treated as unbounded once the norm of beta exceeds this multiple of the initial residuals' size.
constexpr double kDivergenceFactor = 1e12;
/// The tolerance on the relative duality gap for the preliminary fit to a subsample.
constexpr double kSubsampleGapTolerance = 1e-3;
/// The number of reduced problems that are solved before the subsample is enlarged.
constexpr int kMaxSignCorrections = 4;
/// Preprocessing requires a reduced problem of at most the first multiple of the subsample's size, and a row count
/// above the second multiple.
constexpr Index kMaxReducedSizeFactor = 3, kMinRowsPerSubsampleRow = 4;
/// A median absolute value below this fraction of the upper decile is treated as 0.
constexpr double kNegligibleMedianRatio = 1e-6;

/// Returns x' diag(weights) x in the lower triangle, with a small ridge.
Matrix compute_weighted_gram(const Matrix& x, const Array& weights) {
  Matrix gram = Matrix::Zero(x.cols(), x.cols()), rows(kRowsPerChunk, x.cols());
  for (Index start_index = 0; start_index < x.rows(); start_index += kRowsPerChunk) {
    const Index chunk_row_count = std::min(kRowsPerChunk, x.rows() - start_index);
    const Vector root_weights = weights.segment(start_index, chunk_row_count).sqrt();
    add_gram(rows.topRows(chunk_row_count) = root_weights.asDiagonal() * x.middleRows(start_index, chunk_row_count),
             gram);
  }
  // The matrix can be singular: a subsample may lack a rare factor level, and near convergence few rows have
  // non-negligible weight.
  gram.diagonal().array() += kRidgeFactor * gram.diagonal().maxCoeff();
  return gram;
}

/// Minimises sum |y - x beta| - linear_term' beta from the initial `beta` by Mehrotra's predictor-corrector method, and
/// returns whether it converged. Each residual is split into a positive and a negative part. Each row's dual variable
/// is in (-1, 1), and is stored as its slacks to the two bounds.
bool solve_interior_point(const Matrix& x, const Vector& y, const Vector& linear_term, double tolerance, Vector& beta) {
  const Index row_count = y.size();
  const Array initial_residuals = y - x * beta;
  const double residual_scale = compute_robust_scale(initial_residuals) + 1e-300;
  Array positive_part = initial_residuals.max(0.0) + residual_scale, negative_part = positive_part - initial_residuals,
        upper_slack = Array::Ones(row_count), lower_slack = upper_slack;
  Array weights, right_hand_side, dual_step, positive_step, negative_step;
  Vector beta_step;
  for (int iteration = 0; iteration < kMaxInteriorPointIterations; ++iteration) {
    check_interrupt();
    const double duality_gap = (positive_part * upper_slack + negative_part * lower_slack).sum();
    const Vector dual_residual = x.transpose() * ((lower_slack - upper_slack) / 2).matrix() + linear_term;
    if (duality_gap < tolerance * residual_scale * static_cast<double>(row_count) &&
        !(dual_residual.norm() > kDualResidualTolerance * static_cast<double>(row_count)))
      return true;
    weights = 1 / (positive_part / upper_slack + negative_part / lower_slack);
    Matrix system = compute_weighted_gram(x, weights);
    if (!compute_cholesky_in_place(system))
      return duality_gap < kSingularToleranceFactor * tolerance * residual_scale * static_cast<double>(row_count);

    double primal_length = 0, dual_length = 0;
    // The arguments are the required decreases of the positive and negative parts at fixed dual variables.
    const auto solve_newton_system = [&](const Array& positive_decrease, const Array& negative_decrease) {
      right_hand_side = positive_decrease - negative_decrease;
      beta_step = x.transpose() * (weights * right_hand_side).matrix() + dual_residual;
      solve_cholesky(system, beta_step);
      dual_step = weights * (right_hand_side - (x * beta_step).array());
      positive_step = positive_part / upper_slack * dual_step - positive_decrease;
      negative_step = -negative_part / lower_slack * dual_step - negative_decrease;
      primal_length =
          1 / std::max(1.0, (-positive_step / positive_part).max(-negative_step / negative_part).maxCoeff() /
                                kStepToBoundary);
      dual_length =
          1 / std::max(1.0, (dual_step / upper_slack).max(-dual_step / lower_slack).maxCoeff() / kStepToBoundary);
    };
    solve_newton_system(positive_part, negative_part);
    const double predicted_gap =
        ((positive_part + primal_length * positive_step) * (upper_slack - dual_length * dual_step) +
         (negative_part + primal_length * negative_step) * (lower_slack + dual_length * dual_step))
            .sum();
    const double barrier = std::pow(predicted_gap / duality_gap, 3) * duality_gap / static_cast<double>(2 * row_count);
    solve_newton_system(positive_part - (barrier + positive_step * dual_step) / upper_slack,
                        negative_part - (barrier - negative_step * dual_step) / lower_slack);
    beta += primal_length * beta_step;
    positive_part += primal_length * positive_step;
    negative_part += primal_length * negative_step;
    upper_slack -= dual_length * dual_step;
    lower_slack += dual_length * dual_step;
    if (!(beta.norm() < kDivergenceFactor * (residual_scale + initial_residuals.abs().maxCoeff()))) return false;
  }
  return false;
}

/// The L1 problem in orthonormal coordinates theta, centred on the least-squares estimate. Rows of the transformed
/// design matrix are computed only when they are needed.
class L1Problem {
 public:
  L1Problem(const MatrixView& x, const VectorView& y, const Matrix& basis)
      : x_(x),
        coefficient_count_(x.cols()),
        to_beta_(basis.topLeftCorner(coefficient_count_, coefficient_count_)),
        least_squares_beta_(-basis.col(coefficient_count_).head(coefficient_count_) /
                            basis(coefficient_count_, coefficient_count_)),
        y_(y - x * least_squares_beta_) {}

  Vector to_beta(const Vector& theta) const { return least_squares_beta_ + to_beta_ * theta; }
  Vector compute_residuals(const Vector& theta) const { return y_ - x_ * (to_beta_ * theta); }

  /// Solves the problem on `rows`. Every other row is assumed to have a residual with the sign given in `signs`, and is
  /// ignored if that is 0 or `signs` is empty.
  bool solve_subproblem(const std::vector<Index>& rows, const Vector& signs, double tolerance, Vector& theta) const {
    const Matrix x = x_(rows, Eigen::all) * to_beta_;
    const Vector linear_term =
        signs.size() > 0 ? Vector(to_beta_.transpose() * (x_.transpose() * signs)) : Vector::Zero(coefficient_count_);
    return solve_interior_point(x, y_(rows), linear_term, tolerance, theta);
  }

  /// Returns values proportional to the standard error of each row's fitted value.
  Array compute_prediction_scales() const {
    Array squares(y_.size());
    for (Index start_index = 0; start_index < y_.size(); start_index += kRowsPerChunk) {
      const Index chunk_row_count = std::min(kRowsPerChunk, y_.size() - start_index);
      const Matrix rows = x_.middleRows(start_index, chunk_row_count) * to_beta_;
      squares.segment(start_index, chunk_row_count) = rows.rowwise().squaredNorm();
    }
    return squares.sqrt() + 1e-300;
  }

 private:
  const MatrixView& x_;
  Index coefficient_count_;
  Matrix to_beta_;
  Vector least_squares_beta_, y_;
};

/// The tolerance on the duality gap per row, relative to the residuals' scale.
constexpr double kGapTolerance = 1e-11;

/// Applies the preprocessing of Portnoy and Koenker. A fit to `subsample_size` rows predicts the residual's sign for
/// most other rows. Those rows enter only through their signed sum, and the solution is exact if no predicted sign is
/// wrong. Returns false if a larger subsample is needed.
bool solve_with_preprocessing(const L1Problem& problem, const Array& prediction_scales, Index subsample_size,
                              Vector& theta) {
  const Index row_count = prediction_scales.size();
  std::vector<Index> rows(subsample_size);
  for (Index i = 0; i < subsample_size; ++i) rows[i] = compute_golden_ratio_index(i, row_count);
  std::ranges::sort(rows);
  if (!problem.solve_subproblem(rows, Vector(), kSubsampleGapTolerance, theta)) return false;

  const Array scaled_residuals = problem.compute_residuals(theta).array() / prediction_scales;
  Vector sample = scaled_residuals(rows).abs();
  const auto threshold = sample.begin() + subsample_size * subsample_size / row_count;
  std::nth_element(sample.begin(), threshold, sample.end());
  Vector signs = (scaled_residuals.abs() > *threshold).select(scaled_residuals.sign(), 0);
  for (int iteration = 0; iteration < kMaxSignCorrections; ++iteration) {
    rows.clear();
    for (Index i = 0; i < row_count; ++i) {
      if (signs[i] == 0) rows.push_back(i);
    }
    if (std::ssize(rows) > kMaxReducedSizeFactor * subsample_size ||
        !problem.solve_subproblem(rows, signs, kGapTolerance, theta))
      return false;
    const Array agreement = signs.array() * problem.compute_residuals(theta).array();
    if (agreement.minCoeff() >= 0) return true;
    signs = (agreement < 0).select(0, signs);
  }
  return false;
}

}  // namespace

double compute_robust_scale(Vector values) {
  values = values.cwiseAbs();
  const auto median = values.begin() + values.size() / 2, upper_decile = values.begin() + values.size() * 9 / 10;
  std::nth_element(values.begin(), upper_decile, values.end());
  std::nth_element(values.begin(), median, upper_decile);
  return *median > kNegligibleMedianRatio * *upper_decile ? *median : values.mean();
}

L1Fit fit_l1(const MatrixView& x, const VectorView& y, const Matrix& basis) {
  const L1Problem problem(x, y, basis);
  const Index row_count = y.size(), coefficient_count = x.cols();
  Vector theta = Vector::Zero(coefficient_count);
  bool converged = coefficient_count == 0;
  Array prediction_scales;
  for (auto subsample_size =
           static_cast<Index>(std::pow(static_cast<double>(row_count * (coefficient_count + 2)), 2.0 / 3));
       !converged && kMinRowsPerSubsampleRow * subsample_size < row_count; subsample_size *= 2) {
    if (prediction_scales.size() == 0) prediction_scales = problem.compute_prediction_scales();
    converged = solve_with_preprocessing(problem, prediction_scales, subsample_size, theta.setZero());
  }
  if (!converged) {
    std::vector<Index> all_rows(row_count);
    std::iota(all_rows.begin(), all_rows.end(), 0);
    converged = problem.solve_subproblem(all_rows, Vector(), kGapTolerance, theta.setZero());
  }
  return {problem.to_beta(theta), problem.compute_residuals(theta).lpNorm<1>(), converged};
}

}  // namespace longcop::median
