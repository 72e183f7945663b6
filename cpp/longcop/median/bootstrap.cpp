#include "longcop/median/bootstrap.hpp"

#include <vector>

#include "longcop/math/linalg.hpp"
#include "longcop/median/l1.hpp"
#include "longcop/median/rounding.hpp"

namespace longcop::median {
namespace {

/// An eigenvalue of a replicate's Gram matrix below this fraction of the largest one marks an aliased direction.
constexpr double kAliasedEigenvalueRatio = 1e-11;
/// A coefficient is not estimable if more than this fraction of its row of the basis lies in aliased directions.
constexpr double kMaxAliasedFraction = 1e-7;

/// Fits the weighted rows, whose columns are `x * basis`, and maps the result back through `basis`.
bool fit_weighted_rows(const Matrix& columns, const Vector& y, const MatrixView& basis, VectorRef coefficients) {
  const auto row_count = static_cast<double>(y.size());
  Matrix gram = Matrix::Zero(columns.cols(), columns.cols());
  add_gram(columns, gram);
  const auto [eigenvalues, eigenvectors] = compute_eigensystem(gram.selfadjointView<Eigen::Lower>());
  const Index rank = (eigenvalues.array() > kAliasedEigenvalueRatio * eigenvalues.maxCoeff()).count();
  if (rank == 0 || y.size() <= rank) return false;

  const Vector scales = (row_count / eigenvalues.tail(rank).array()).sqrt();
  const Matrix whitening = eigenvectors.rightCols(rank) * scales.asDiagonal(), whitened = columns * whitening;
  // The last column of the solver's basis subtracts the least-squares fit from the response.
  Matrix solver_basis = Matrix::Identity(rank + 1, rank + 1);
  solver_basis.col(rank).head(rank) = whitened.transpose() * y / -row_count;
  const L1Fit fit = fit_l1(whitened, y, solver_basis);

  coefficients = basis * (whitening * fit.beta);
  const Matrix aliased_loadings = basis.lazyProduct(eigenvectors.leftCols(columns.cols() - rank));
  for (Index i = 0; i < coefficients.size(); ++i) {
    if (aliased_loadings.row(i).norm() > kMaxAliasedFraction * basis.row(i).norm()) coefficients[i] = kNaN;
  }
  return fit.converged;
}

}  // namespace

resample::Replicates bootstrap_l1(const MatrixView& x, const VectorView& y, const Matrix& basis,
                                  const IndexMap& series_offsets, const panel::GroupingFactor& clusters,
                                  Index coefficient_count, const resample::BootstrapOptions& options) {
  const Matrix columns = x * basis;
  // The median of a rounded response hardly varies between resamples, so each replicate spreads the values uniformly
  // over their rounding intervals.
  const double resolution = detect_resolution(y);
  return resample::bootstrap(options, coefficient_count, [&] {
    return [&](Rng& rng, VectorRef coefficients) {
      // w |r| = |w r|, so a series that is drawn w times enters once, with its rows multiplied by w.
      const Vector series_weights = clusters.draw_series_weights(rng);
      std::vector<Index> rows;
      Vector row_weights(y.size());
      for (Index series = 0; series < series_weights.size(); ++series) {
        for (Index row = series_offsets[series]; series_weights[series] > 0 && row < series_offsets[series + 1];
             ++row) {
          row_weights[std::ssize(rows)] = series_weights[series];
          rows.push_back(row);
        }
      }
      const auto weights = row_weights.head(std::ssize(rows));
      Vector response = y(rows);
      if (resolution > 0) {
        for (double& value : response) value += resolution * (draw_uniform(rng) - 0.5);
      }
      return fit_weighted_rows(weights.asDiagonal() * columns(rows, Eigen::all), weights.cwiseProduct(response),
                               basis.topRows(coefficient_count), coefficients);
    };
  });
}

}  // namespace longcop::median
