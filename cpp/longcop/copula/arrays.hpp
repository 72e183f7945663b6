#pragma once

#include <cstdint>

#include "longcop/copula/copula.hpp"

namespace longcop::copula {

/// The copula function that `evaluate` computes.
enum class Function { kLogDensity, kDensity, kCdf, kHfunc, kHinv };

/// The maximum magnitude of a finite normal score. The square of a larger one would dominate every other term.
inline constexpr double kMaxNormalScore = 1e8;

/// Validates a block of arguments.
/// @param values The probabilities or normal scores.
/// @param scale Which of the two `values` holds.
/// @param name The argument's name, for the error message.
/// @param first_row The index of the block's first row, for the error message.
/// @throws DataError If a probability is outside [0, 1], a finite score exceeds `kMaxNormalScore`, or a value is NaN.
void check_probabilities(const Block& values, Scale scale, const char* name, Index first_row);

/// Evaluates a function of a copula row by row. `theta`, `u` and `v` each have the length of `out`, or length 1.
/// @param copula The family, rotation and df.
/// @param function The function to evaluate.
/// @param theta The copula's parameter.
/// @param u The first argument.
/// @param v The second argument.
/// @param scale Whether the arguments are probabilities or normal scores.
/// @param threads The maximum number of threads.
/// @param out Receives the values.
void evaluate(const Copula& copula, Function function, const VectorView& theta, const VectorView& u,
              const VectorView& v, Scale scale, int threads, VectorRef out);

/// Draws a pair from a copula for each row.
/// @param copula The family, rotation and df.
/// @param theta The copula's parameter, with the length of `u` and `v`, or length 1.
/// @param seed The random seed. The draws do not depend on `threads`.
/// @param threads The maximum number of threads.
/// @param u Receives the first values.
/// @param v Receives the second values.
void sample(const Copula& copula, const VectorView& theta, std::uint64_t seed, int threads, VectorRef u, VectorRef v);

}  // namespace longcop::copula
