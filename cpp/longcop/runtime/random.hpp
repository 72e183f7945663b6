#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include <boost/random/xoshiro.hpp>

namespace longcop {

/// Boost's generator and distributions are used because the standard library's distributions differ between platforms.
using Rng = boost::random::xoshiro256pp;

double draw_normal(Rng& rng);
/// Draws from the uniform distribution on the open interval (0, 1).
inline double draw_uniform(Rng& rng) { return (static_cast<double>(rng() >> 12) + 0.5) * 0x1p-52; }
/// Draws from the gamma distribution with the given `shape` and scale 1.
double draw_gamma(Rng& rng, double shape);

void fill_normal(Rng& rng, std::span<double> out);
void fill_uniform(Rng& rng, std::span<double> out);

/// Fills `counts` with a multinomial draw of n trials over n equally likely categories, where n is `counts.size()`.
void fill_resample_counts(Rng& rng, std::span<double> counts);

using RandomTask = std::function<void(std::ptrdiff_t, Rng&)>;

/// Runs tasks 0 to `task_count` - 1. Task k uses the generator for `seed` after `first_stream` + k jumps, so its draws
/// do not depend on `threads`. `make_task` is called once per thread, so the task may hold a workspace.
void parallel_for_streams(std::ptrdiff_t task_count, std::uint64_t seed, int threads,
                          const std::function<RandomTask()>& make_task, std::ptrdiff_t first_stream = 0);

}  // namespace longcop
