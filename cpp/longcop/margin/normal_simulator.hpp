#pragma once

#include <memory>

#include "longcop/margin/simulator.hpp"

namespace longcop::margin {

/// The simulator of a normal outcome. It needs no response and no fit.
/// @param model The covariance model, which must outlive the simulator.
/// @param parameters The covariance parameters.
/// @param means Each row's mean.
/// @param score_type The kind of normal scores that the simulator inverts.
std::unique_ptr<Simulator> make_normal_simulator(const covariance::CovarianceModel& model,
                                                 const covariance::Parameters& parameters, Vector means,
                                                 ScoreType score_type);

}  // namespace longcop::margin
