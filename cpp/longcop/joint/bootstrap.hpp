#pragma once

#include "longcop/joint/model.hpp"
#include "longcop/resample/bootstrap.hpp"

namespace longcop::joint {

/// Selects the dependence estimates that each replicate reports.
struct BootstrapOutputs {
  /// Whether to report each level's theta, tau, Spearman's rho, and lower and upper tail dependence.
  bool measures;
  /// The contrasts of the dependence regression's coefficients, which are reported next. It may have no rows.
  Matrix contrasts;
};

/// Refits both margins and the copula to each replicate. The estimates are those that `outputs` selects, then df if it
/// is estimated, and then each margin's coefficients.
resample::Replicates bootstrap(const Model& model, const copula::Fitter& fitter, const copula::Fit& fit,
                               const BootstrapOutputs& outputs, const resample::BootstrapOptions& options);

}  // namespace longcop::joint
