#pragma once

#include <functional>
#include <memory>

#include "longcop/mcmc/approximation.hpp"
#include "longcop/mcmc/run.hpp"

namespace longcop::mcmc {

/// Samples a differentiable posterior. `make_target` is called once per chain, with the number of threads that the
/// target may use.
Draws sample(const SamplerOptions& options, PosteriorApproximation approximation,
             const std::function<std::unique_ptr<Target>(int)>& make_target);

}  // namespace longcop::mcmc
