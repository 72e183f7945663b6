#pragma once

#include "longcop/math/types.hpp"

namespace longcop::mcmc {

/// The split-chain convergence diagnostics of Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021).
struct Diagnostics {
  double mean, sd, mcse, ess_bulk, ess_tail;
  /// Infinite if a chain is stuck, which the standard diagnostics can fail to detect.
  double r_hat;
};

/// Computes the diagnostics of one parameter. `draws` has one column per chain and at least four rows.
Diagnostics compute_diagnostics(const MatrixView& draws);

/// Returns one row for each column of `values`, with the six fields of `Diagnostics` in order. Each column of `values`
/// is the concatenation of `chains` chains.
Matrix compute_diagnostics_table(const MatrixView& values, Index chains, int threads);

}  // namespace longcop::mcmc
