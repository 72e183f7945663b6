#pragma once

#include "longcop/runtime/exceptions.hpp"

namespace longcop::margin {

/// The variables on which a row's normal score is conditioned.
enum class ScoreType {
  /// The predictors only. The scores of one series are then correlated.
  kMarginal,
  /// The predictors and the series' earlier rows. The scores are then independent.
  kInnovation,
};

/// Throws a `ModelError` if scores of this type need times and the rows have none.
/// @param score_type The kind of normal scores.
/// @param has_time Whether the rows have times.
inline void check_score_type(ScoreType score_type, bool has_time) {
  if (score_type == ScoreType::kInnovation && !has_time)
    throw with_options(
        ModelError("Innovation scores follow the order of the visits, so they need the times. Pass them as time=."),
        {{"time"}});
}

}  // namespace longcop::margin
