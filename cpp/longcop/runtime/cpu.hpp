#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>

#if defined(_MSC_VER) && defined(_M_X64)
#include <intrin.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

namespace longcop {

#if defined(__x86_64__) || defined(_M_X64)

namespace cpu {

enum Register { kEax, kEbx, kEcx, kEdx };

struct FeatureSet {
  int instruction_set;
  std::uint32_t leaf;
  Register output;
  std::uint32_t mask;
};

constexpr std::uint32_t make_mask(std::initializer_list<int> bits) {
  std::uint32_t mask = 0;
  for (int bit : bits) mask |= std::uint32_t{1} << bit;
  return mask;
}

constexpr std::uint32_t kExtendedLeaves = 0x80000000;

/// The CPUID feature bits that the x86-64 psABI requires. No module is built for v2, so its features are listed under
/// v3.
constexpr FeatureSet kRequiredFeatures[] = {
    {3, 1, kEcx, make_mask({0, 9, 13, 19, 20, 23})},    // SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2, POPCNT
    {3, 1, kEcx, make_mask({12, 22, 26, 27, 28, 29})},  // FMA, MOVBE, XSAVE, OSXSAVE, AVX, F16C
    {3, 7, kEbx, make_mask({3, 5, 8})},                 // BMI1, AVX2, BMI2
    {3, kExtendedLeaves + 1, kEcx, make_mask({0, 5})},  // LAHF and SAHF, LZCNT
    {4, 7, kEbx, make_mask({16, 17, 28, 30, 31})},      // AVX-512 F, DQ, CD, BW, VL
};

/// Masks of XCR0. `kAvxState` covers the XMM and YMM registers, and `kAvx512State` the opmask and ZMM registers.
constexpr std::uint32_t kAvxState = make_mask({1, 2}), kAvx512State = make_mask({5, 6, 7});

inline std::array<std::uint32_t, 4> read_cpuid(std::uint32_t leaf) {
  std::array<std::uint32_t, 4> registers{};
#ifdef _MSC_VER
  int outputs[4];
  __cpuidex(outputs, static_cast<int>(leaf), 0);
  for (int i = 0; i < 4; ++i) registers[i] = static_cast<std::uint32_t>(outputs[i]);
#else
  __cpuid_count(leaf, 0, registers[kEax], registers[kEbx], registers[kEcx], registers[kEdx]);
#endif
  return registers;
}

/// Returns XCR0, the mask of registers that the operating system saves on a context switch. The instruction faults
/// unless OSXSAVE is set.
inline std::uint32_t read_saved_state() {
#ifdef _MSC_VER
  const auto state = static_cast<std::uint32_t>(_xgetbv(0));
#else
  // The intrinsic needs -mxsave, which a baseline build lacks.
  std::uint32_t state;
  __asm__ volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
#endif
#ifdef __APPLE__
  // macOS enables the AVX-512 state for a thread only when that thread first uses it.
  state |= kAvx512State;
#endif
  return state;
}

inline bool has_features(int instruction_set) {
  return std::all_of(std::begin(kRequiredFeatures), std::end(kRequiredFeatures),
                     [instruction_set](const FeatureSet& features) {
                       if (features.instruction_set != instruction_set) return true;
                       // A leaf above the maximum of its range returns the data of another leaf.
                       const std::uint32_t max_leaf = read_cpuid(features.leaf & kExtendedLeaves)[kEax];
                       return features.leaf <= max_leaf &&
                              (read_cpuid(features.leaf)[features.output] & features.mask) == features.mask;
                     });
}

inline bool has_saved_state(std::uint32_t mask) { return (read_saved_state() & mask) == mask; }

}  // namespace cpu

/// Returns the highest x86-64 instruction-set level that the processor and the operating system support: 4, 3, or 0 for
/// the baseline.
inline int detect_instruction_set() {
  if (!cpu::has_features(3) || !cpu::has_saved_state(cpu::kAvxState)) return 0;
  return cpu::has_features(4) && cpu::has_saved_state(cpu::kAvx512State) ? 4 : 3;
}

#else

/// Returns 0, because other architectures have only the baseline instruction set.
inline int detect_instruction_set() { return 0; }

#endif

}  // namespace longcop
