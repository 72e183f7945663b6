#pragma once

#include "longcop/math/block.hpp"

namespace longcop::serial {

/// The variance of the integrated Ornstein-Uhlenbeck process at time x / alpha, in units of sigma^2 / (2 alpha^3). It
/// equals 2 (x - 1 + exp(-x)), but that expression suffers from cancellation at small x.
struct IouVariance {
  double value;
  double elasticity;  // d log(value) / d log(x), from 2 for a random slope to 1 for Brownian motion.
};
IouVariance compute_iou_variance(double x);

}  // namespace longcop::serial
