#pragma once

#include "longcop/math/types.hpp"

namespace longcop::panel {

/// The limits on the size of a design matrix.
inline constexpr Index kMaxColumns = 1000, kMaxCells = 2'000'000'000;

}  // namespace longcop::panel
