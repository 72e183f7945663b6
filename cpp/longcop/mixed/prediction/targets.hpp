#pragma once

#include "longcop/covariance/prediction/targets.hpp"
#include "longcop/mixed/design.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::mixed {

/// The quantities to predict: x' beta plus the random part that the base class describes. Borrowed.
struct Targets : covariance::Targets {
  MatrixMap x;
};

/// Throws unless the targets match the design's columns, and the process is defined at their times under `phi`.
inline void check_targets(const Design& design, const Vector& phi, const Targets& targets) {
  if (targets.x.rows() != targets.size() || targets.x.cols() != design.coefficient_count())
    throw DataError(format_message("targets.x has shape (", targets.x.rows(), ", ", targets.x.cols(), "); expected (",
                                   targets.size(), ", ", design.coefficient_count(), ")."));
  check_targets(design.covariance_model(), phi, targets);
}

}  // namespace longcop::mixed
