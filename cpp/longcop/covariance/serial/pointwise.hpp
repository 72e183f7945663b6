#pragma once

#include <string>

#include "longcop/math/types.hpp"

namespace longcop::serial {

/// Evaluates the covariance of a Markov process at pairs of times, with `sigma2` = 1 and origin 0.
/// @param name The structure's name.
/// @param parameter The structure's rho, range or alpha, or NaN if it has no such parameter.
/// @param s The first time of each pair.
/// @param t The second time of each pair.
/// @param out Receives the covariance of each pair.
/// @throws ModelError If `name` is not a Markov process, or `parameter` is invalid.
/// @throws DataError If a time is not finite, or the process is not defined at it.
void evaluate_covariance(const std::string& name, double parameter, const VectorView& s, const VectorView& t,
                         VectorRef out);

}  // namespace longcop::serial
