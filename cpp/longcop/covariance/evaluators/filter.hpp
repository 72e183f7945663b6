#pragma once

#include <memory>
#include <vector>

#include "longcop/covariance/evaluators/evaluator.hpp"

namespace longcop::covariance {

/// Returns a Kalman-filter evaluator for a state-space structure. Its cost is linear in the visits for any times.
/// `subjects` must be sorted by decreasing visit count, so that the subjects in one SIMD batch have similar lengths.
std::unique_ptr<LikelihoodEvaluator> make_filter_evaluator(const CovarianceModel& model, std::vector<Index> subjects);

}  // namespace longcop::covariance
