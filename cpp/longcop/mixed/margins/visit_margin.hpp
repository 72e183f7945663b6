#pragma once

#include <memory>
#include <vector>

#include "longcop/margin/margin.hpp"
#include "longcop/mixed/refit.hpp"

namespace longcop::mixed {

/// The regression at one visit.
struct VisitFit {
  /// Its design is borrowed.
  FittedModel fitted;
  /// See `Fit::list_free_parameters`.
  std::vector<Index> free_parameters;
  /// The outcome's row for each of the design's rows, ascending.
  IndexVector rows;
};

/// A separate regression at each visit as a margin. The visits are independent, so marginal and innovation scores
/// agree.
/// @param visits Their `rows` must partition the outcome's rows. A refit reports their coefficients in this order.
/// @param row_series The series of each of the outcome's rows, from 0.
/// @param score_type The kind of normal scores.
/// @throws DataError If the rows do not match.
std::unique_ptr<margin::Margin> make_visit_margin(std::vector<VisitFit> visits, IndexVector row_series,
                                                  margin::ScoreType score_type);

}  // namespace longcop::mixed
