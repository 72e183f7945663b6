#pragma once

#include "longcop/mcmc/run.hpp"
#include "longcop/median/parameter_transform.hpp"

namespace longcop::median {

/// Samples the exact model by Metropolis within Gibbs, with the rows' component labels marginalised. The mixture's
/// likelihood is discontinuous, so each chain uses parallel tempering: it also runs at lower powers of the likelihood
/// and swaps states between them.
mcmc::Draws sample_exact(const Design& design, const ParameterTransform& transform,
                         const mcmc::SamplerOptions& options);

}  // namespace longcop::median
