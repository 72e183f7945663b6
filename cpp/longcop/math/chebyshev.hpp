#pragma once

#include "longcop/math/block.hpp"

/// Chebyshev series on [-1, 1].
namespace longcop::chebyshev {

/// Returns the `node_count` Chebyshev nodes at which a series of `node_count` terms interpolates.
Vector compute_nodes(Index node_count);

/// Returns the coefficients of the series that takes `values` at the nodes.
Vector interpolate(const VectorView& values);

/// Returns the Chebyshev polynomials T_0(t) to T_(term_count - 1)(t).
Vector evaluate_polynomials(double t, Index term_count);

/// Evaluates the series with the given `coefficients` at `t`.
Block evaluate(const VectorView& coefficients, const Block& t);

}  // namespace longcop::chebyshev
