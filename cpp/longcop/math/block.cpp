#include "longcop/math/block.hpp"

namespace longcop {

Block vexp(const Block& x) { return where(x < -708.0, 0.0, x.exp()); }

Block vlog(const Block& x) {
  constexpr double kMinNormal = std::numeric_limits<double>::min();
  if (!any_lane(x < kMinNormal)) return x.log();
  return where(x < kMinNormal, (x * 0x1p54).log() - 54 * std::numbers::ln2, x.log());
}

Block vlog1p(const Block& x) {
  // The second term is the first-order correction for the rounding error in 1 + x.
  const Block sum = 1 + x;
  const Block log_sum = sum.log();
  return where(x.abs() < 0.9, log_sum + (x - (sum - 1)) / sum, log_sum);
}

Block vexpm1(const Block& x) {
  // For |x| >= 0.1, exp(x) - 1 loses at most one digit. For |x| < 0.1, ten Taylor terms are accurate to double
  // precision.
  Block series;
  for (Index i = 0; i < kBlockSize; ++i) {
    double sum = 0;
    for (double factorial : {3628800, 362880, 40320, 5040, 720, 120, 24, 6, 2, 1}) {
      sum = (sum + 1 / factorial) * x[i];
    }
    series[i] = sum;
  }
  return where(x.abs() < 0.1, series, x.exp() - 1);
}

}  // namespace longcop
