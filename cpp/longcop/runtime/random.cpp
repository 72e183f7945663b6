#include "longcop/runtime/random.hpp"

#include <algorithm>
#include <mutex>

#include <boost/random/gamma_distribution.hpp>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_int_distribution.hpp>

#include "longcop/runtime/interrupt.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop {

double draw_normal(Rng& rng) { return boost::random::normal_distribution<double>()(rng); }

double draw_gamma(Rng& rng, double shape) { return boost::random::gamma_distribution<double>(shape)(rng); }

void fill_normal(Rng& rng, std::span<double> out) {
  boost::random::normal_distribution<double> normal;
  for (double& x : out) x = normal(rng);
}

void fill_uniform(Rng& rng, std::span<double> out) {
  for (double& x : out) x = draw_uniform(rng);
}

void fill_resample_counts(Rng& rng, std::span<double> counts) {
  std::ranges::fill(counts, 0.0);
  boost::random::uniform_int_distribution<std::size_t> index_distribution(0, counts.size() - 1);
  for (std::size_t i = 0; i < counts.size(); ++i) counts[index_distribution(rng)] += 1;
}

void parallel_for_streams(std::ptrdiff_t task_count, std::uint64_t seed, int threads,
                          const std::function<RandomTask()>& make_task, std::ptrdiff_t first_stream) {
  std::mutex mutex;
  std::ptrdiff_t next_index = 0;
  Rng next_stream(seed);
  for (std::ptrdiff_t i = 0; i < first_stream; ++i) next_stream.jump();
  run_on_threads(std::min<std::ptrdiff_t>(threads, task_count), [&] {
    const RandomTask task = make_task();
    while (true) {
      check_interrupt();
      std::unique_lock lock(mutex);
      if (next_index == task_count) return;
      const std::ptrdiff_t index = next_index++;
      Rng stream = next_stream;
      next_stream.jump();
      lock.unlock();
      task(index, stream);
    }
  });
}

}  // namespace longcop
