#pragma once

#include <memory>
#include <vector>

#include "longcop/covariance/evaluators/evaluator.hpp"

namespace longcop::covariance {

/// Returns whether the subjects of `pattern` should be stored as second moments instead of rows. The cost of an
/// evaluation is then independent of the number of subjects.
bool should_use_moments(const CovarianceModel& model, Pattern pattern, Index column_count);

/// Returns an evaluator that inverts one covariance matrix per pattern. It supports every structure.
std::unique_ptr<LikelihoodEvaluator> make_pattern_evaluator(const CovarianceModel& model,
                                                            const std::vector<Pattern>& patterns, Index column_count);

}  // namespace longcop::covariance
