#include "longcop/resample/bootstrap.hpp"

namespace longcop::resample {

Replicates bootstrap(const BootstrapOptions& options, Index estimate_count,
                     const std::function<Replicate()>& make_replicate) {
  Matrix estimates(estimate_count, options.replicates);
  std::atomic<Index> failure_count = 0;
  parallel_for_streams(
      options.replicates, options.seed, options.threads,
      [&] {
        return [&, replicate = make_replicate()](Index replicate_index, Rng& rng) {
          if (!replicate(rng, estimates.col(replicate_index))) {
            estimates.col(replicate_index).setConstant(kNaN);
            ++failure_count;
          }
          if (options.finished) ++*options.finished;
        };
      },
      options.first);
  return {std::move(estimates), failure_count};
}

}  // namespace longcop::resample
