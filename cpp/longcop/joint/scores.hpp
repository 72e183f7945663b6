#pragma once

#include "longcop/margin/score_type.hpp"

namespace longcop::joint {

/// The kind of normal scores that the copula joins.
using Scores = margin::ScoreType;

}  // namespace longcop::joint
