#include "longcop/math/tabulated.hpp"

#include <cmath>
#include <utility>

#include "longcop/math/chebyshev.hpp"

namespace longcop {
namespace {

/// Trailing coefficients below this fraction of the first coefficient are dropped.
constexpr double kTruncationTolerance = 2e-15;

Vector truncate_series(const Vector& series) {
  Index term_count = series.size();
  while (term_count > 2 && std::abs(series[term_count - 1]) < kTruncationTolerance * std::abs(series[0])) --term_count;
  return series.head(term_count);
}

Vector fit_converged_series(const std::function<double(double)>& function) {
  for (Index node_count = 32;; node_count *= 2) {
    const Vector series = chebyshev::interpolate(chebyshev::compute_nodes(node_count).unaryExpr(function).eval());
    if (node_count == 512 || series.tail(2).lpNorm<1>() < 20 * kTruncationTolerance * std::abs(series[0]))
      return truncate_series(series);
  }
}

}  // namespace

TabulatedFunction::TabulatedFunction(std::function<double(double)> function, double first_width,
                                     const Vector& first_series)
    : function_(std::move(function)), first_width_(first_width), has_first_series_(first_series.size() > 0) {
  if (has_first_series_) pieces_[0].series = truncate_series(first_series);
}

Block TabulatedFunction::evaluate_piece(std::size_t index, double lower_bound, double upper_bound,
                                        const Block& x) const {
  const double midpoint = (lower_bound + upper_bound) / 2, half_width = (upper_bound - lower_bound) / 2;
  Piece& piece = pieces_[index];
  if (!(index == 0 && has_first_series_)) {
    std::call_once(piece.build_flag, [&] {
      piece.series = fit_converged_series([&](double t) { return function_(midpoint + half_width * t); });
    });
  }
  return chebyshev::evaluate(piece.series, (x.min(upper_bound).max(lower_bound) - midpoint) * (1 / half_width));
}

Block TabulatedFunction::operator()(const Block& x) const {
  Block values = evaluate_piece(0, 0, first_width_, x);

  double lower_bound = first_width_;
  for (std::size_t index = 1; index < pieces_.size() && any_lane(x > lower_bound); ++index, lower_bound *= 4) {
    const bool is_last = index + 1 == pieces_.size();
    if (is_last || (x > lower_bound && x <= 4 * lower_bound).any()) {
      values = where(x > lower_bound, evaluate_piece(index, lower_bound, 4 * lower_bound, x), values);
    }
  }
  return values;
}

}  // namespace longcop
