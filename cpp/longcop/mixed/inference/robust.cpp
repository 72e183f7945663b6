#include "longcop/mixed/inference/robust.hpp"

#include <cmath>
#include <numeric>

#include "longcop/covariance/cholesky.hpp"
#include "longcop/math/linalg.hpp"
#include "longcop/mixed/residuals.hpp"
#include "longcop/runtime/exceptions.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::mixed {
namespace {

/// The number of matrix entries that a batch of hypotheses aims for, and the maximum for a single hypothesis.
constexpr Index kTargetBatchEntries = 20'000'000, kMaxEntries = 250'000'000;

/// Returns (I - H)^(-1/2) for H = `leverage`. A direction that one cluster determines exactly has no residual, and is
/// omitted.
Matrix compute_cr2_adjustment(const Matrix& leverage) {
  if (leverage.trace() < 0.01) {
    // In a large sample the leverage is small, so the binomial series converges in a few terms.
    Matrix sum = Matrix::Identity(leverage.rows(), leverage.cols()), term = sum;
    for (double k = 1; term.trace() > 1e-13; ++k) sum += term = (1 - 0.5 / k) * term * leverage;
    return sum;
  }
  const auto [eigenvalues, eigenvectors] = compute_eigensystem(leverage);
  const Matrix scaled_eigenvectors =
      eigenvectors *
      eigenvalues.unaryExpr([](double h) { return 1 - h > 1e-9 ? 1 / std::sqrt(1 - h) : 0; }).asDiagonal();
  return scaled_eigenvectors * eigenvectors.transpose();
}

/// The clusters' whitened rows, in a basis in which the columns of x are orthonormal over the full sample.
class WhitenedClusters {
 public:
  WhitenedClusters(const Design& design, const Estimate& estimate, int threads)
      : design_(design),
        components_(design.parameterization().to_components(estimate.x)),
        threads_(threads),
        residuals_(design.data().y - compute_marginal_means(design, estimate)),
        basis_(design.basis().topLeftCorner(design.coefficient_count(), design.coefficient_count())) {
    Matrix root = compute_gram([](const Matrix& x, const Vector&) { return x; });
    compute_cholesky_in_place(root);
    invert_lower_in_place(root);
    basis_ *= root.transpose();
  }

  const Matrix& basis() const { return basis_; }

  /// Calls `body(task, cluster, x, residuals)`. A cluster with many rows is first reduced to `coefficient_count` rows
  /// by a QR decomposition.
  template <class Body>
  void for_each_cluster(const Body& body) const {
    const Index coefficient_count = design_.coefficient_count();
    const auto process_cluster = [&](Index task, Index cluster, Matrix& rows) {
      if (rows.rows() > coefficient_count + 1) {
        Matrix triangle = Matrix::Zero(coefficient_count + 1, coefficient_count + 1);
        update_qr_triangle(rows, triangle);
        rows = triangle.topRows(coefficient_count);
      }
      body(task, cluster, Matrix(rows.leftCols(coefficient_count)), Vector(rows.col(coefficient_count)));
    };
    const panel::GroupingFactor& clusters = design_.clusters();
    Matrix whitened_rows(clusters.is_identity() ? 0 : design_.row_count(), coefficient_count + 1);
    for_each_factor(design_.covariance_model(), components_, threads_,
                    [&](Index task, Index series, const covariance::SeriesCholesky& factor) {
                      const Index first_row = design_.first_row(series), visit_count = design_.visit_count(series);
                      Matrix rows(visit_count, coefficient_count + 1);
                      rows.leftCols(coefficient_count).noalias() =
                          design_.data().x.middleRows(first_row, visit_count) * basis_;
                      rows.col(coefficient_count) = residuals_.segment(first_row, visit_count);
                      factor.whiten(rows);
                      if (clusters.is_identity()) {
                        process_cluster(task, series, rows);
                      } else {
                        whitened_rows.middleRows(first_row, visit_count) = rows;
                      }
                    });
    if (clusters.is_identity()) return;
    const panel::RowOrder order = clusters.order_rows(design_.schedule().offsets);
    const Index task_count = count_tasks(design_.covariance_model()), cluster_count = clusters.level_count();
    parallel_for(task_count, threads_, [&](Index task) {
      for (Index i = task * cluster_count / task_count; i < (task + 1) * cluster_count / task_count; ++i) {
        Matrix rows =
            whitened_rows(order.rows.segment(order.offsets[i], order.offsets[i + 1] - order.offsets[i]), Eigen::all);
        process_cluster(task, i, rows);
      }
    });
  }

  /// Returns the Gram matrix of the rows that `make_rows(x, residuals)` returns for each cluster.
  template <class MakeRows>
  Matrix compute_gram(const MakeRows& make_rows) const {
    std::vector<Matrix> sums(count_tasks(design_.covariance_model()),
                             Matrix::Zero(design_.coefficient_count(), design_.coefficient_count()));
    for_each_cluster([&](Index task, Index, const Matrix& x, const Vector& residuals) {
      add_gram(make_rows(x, residuals), sums[task]);
    });
    return std::accumulate(sums.begin() + 1, sums.end(), sums.front()).selfadjointView<Eigen::Lower>();
  }

 private:
  const Design& design_;
  Components components_;
  int threads_;
  Vector residuals_;
  Matrix basis_;
};

/// Returns tr(A)^2 + tr(A^2) for A = `symmetric`.
double compute_wishart_term(const Matrix& symmetric) {
  return std::pow(symmetric.trace(), 2) + symmetric.squaredNorm();
}

/// Returns the sum of tr(A)^2 + tr(A^2) for A = B_i' B_j, over all pairs of clusters. Row i of `projections` is the
/// flattened `coefficient_count` by `constraint_count` matrix B_i.
double sum_pairwise_wishart_terms(const MatrixView& projections, Index coefficient_count, Index constraint_count) {
  Matrix gram = Matrix::Zero(coefficient_count * constraint_count, coefficient_count * constraint_count);
  add_gram(projections, gram);
  gram.triangularView<Eigen::StrictlyUpper>() = gram.transpose();
  double sum = gram.squaredNorm();
  for (Index s = 0; s < constraint_count; ++s) {
    for (Index t = 0; t < constraint_count; ++t)
      sum += gram.block(s * coefficient_count, t * coefficient_count, coefficient_count, coefficient_count)
                 .cwiseProduct(
                     gram.block(t * coefficient_count, s * coefficient_count, coefficient_count, coefficient_count))
                 .sum();
  }
  return sum;
}

}  // namespace

Matrix compute_robust_covariance(const Design& design, const Estimate& estimate, int threads) {
  const WhitenedClusters clusters(design, estimate, threads);
  const Matrix partial_product = clusters.basis() * clusters.compute_gram([](const Matrix& x, const Vector& residuals) {
    const Vector adjusted_residuals = compute_cr2_adjustment(x * x.transpose()) * residuals;
    return Matrix(adjusted_residuals.transpose() * x);
  });
  return partial_product * clusters.basis().transpose();
}

// For orthonormal contrasts the estimate is a quadratic form in the errors, whose block for clusters i and j is
// D_i [i = j] - B_i' B_j. Its entries' total variance is matched to a Wishart's, q (q + 1) / dof for q constraints.
Vector compute_robust_dof(const Design& design, const Estimate& estimate, const Matrix& contrasts,
                          Index constraint_count, int threads) {
  const Index coefficient_count = design.coefficient_count(), cluster_count = design.clusters().level_count(),
              hypothesis_count = contrasts.cols() / constraint_count;
  if (coefficient_count * constraint_count * std::max(cluster_count, coefficient_count * constraint_count) >
      kMaxEntries) {
    throw DataError(format_message("A robust test of ", constraint_count, " constraints on ", coefficient_count,
                                   " fixed effects and ", cluster_count,
                                   " subjects is too large. Test fewer constraints at once."));
  }
  const WhitenedClusters clusters(design, estimate, threads);
  Matrix directions = clusters.basis().transpose() * contrasts;
  for (Index h = 0; h < hypothesis_count; ++h) {
    Matrix root = Matrix::Zero(constraint_count, constraint_count);
    add_gram(directions.middleCols(h * constraint_count, constraint_count), root);
    compute_cholesky_in_place(root);
    invert_lower_in_place(root);
    directions.middleCols(h * constraint_count, constraint_count) *= root.transpose();
  }

  Vector dof(hypothesis_count);
  const Index batch_size = std::max<Index>(
      kTargetBatchEntries / std::max<Index>(cluster_count * coefficient_count * constraint_count, 1), 1);
  for (Index first_hypothesis = 0; first_hypothesis < hypothesis_count; first_hypothesis += batch_size) {
    const Index batch_length = std::min(batch_size, hypothesis_count - first_hypothesis);
    Matrix projections(cluster_count, coefficient_count * constraint_count * batch_length),
        traces(cluster_count, batch_length), diagonal_terms(cluster_count, batch_length);
    clusters.for_each_cluster([&](Index, Index cluster, const Matrix& x, const Vector&) {
      const Matrix weights =
          compute_cr2_adjustment(x * x.transpose()) *
          (x * directions.middleCols(first_hypothesis * constraint_count, batch_length * constraint_count));
      const Matrix cluster_projection = x.transpose() * weights;
      projections.row(cluster) = cluster_projection.reshaped();
      Matrix projection_gram(constraint_count, constraint_count), diagonal(constraint_count, constraint_count);
      for (Index h = 0; h < batch_length; ++h) {
        projection_gram.noalias() = cluster_projection.middleCols(h * constraint_count, constraint_count).transpose() *
                                    cluster_projection.middleCols(h * constraint_count, constraint_count);
        diagonal.noalias() = weights.middleCols(h * constraint_count, constraint_count).transpose() *
                             weights.middleCols(h * constraint_count, constraint_count);
        diagonal -= projection_gram;
        traces(cluster, h) = diagonal.trace();
        diagonal_terms(cluster, h) = compute_wishart_term(diagonal) - compute_wishart_term(projection_gram);
      }
    });
    parallel_for(batch_length, threads, [&](Index h) {
      const double variance =
          diagonal_terms.col(h).sum() +
          sum_pairwise_wishart_terms(
              projections.middleCols(h * coefficient_count * constraint_count, coefficient_count * constraint_count),
              coefficient_count, constraint_count);
      const auto dimension = static_cast<double>(constraint_count);
      // The trace is below `dimension` if a contrast is determined by a single cluster, whose variance cannot be
      // estimated.
      dof[first_hypothesis + h] =
          traces.col(h).sum() > dimension - 1e-6 ? dimension * (dimension + 1) / variance : kNaN;
    });
  }
  return dof;
}

}  // namespace longcop::mixed
