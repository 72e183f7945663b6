#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "longcop/math/types.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::resample {

enum class Method { kSubject, kParametric };

struct BootstrapOptions {
  Index replicates;
  Method method;
  std::uint64_t seed;
  int threads;
  /// The index of the first replicate, if this run is part of a longer one.
  Index first = 0;
  /// An optional counter of finished replicates, which a front end may read while it polls.
  std::atomic<Index>* finished = nullptr;
};

struct Replicates {
  /// One column per replicate. The column of a failed replicate is NaN.
  Matrix estimates;
  Index failure_count = 0;
};

/// Draws one data set, refits the model and writes the estimates. Returns false if the fit fails. The estimates must
/// depend only on the random stream, and not on previous replicates.
using Replicate = std::function<bool(Rng&, VectorRef)>;

/// Runs `options.replicates` replicates of `estimate_count` estimates each. `make_replicate` is called once per thread.
Replicates bootstrap(const BootstrapOptions& options, Index estimate_count,
                     const std::function<Replicate()>& make_replicate);

}  // namespace longcop::resample
