#include "longcop/math/normal_mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "longcop/math/probability.hpp"

namespace longcop {

double compute_normal_mixture_quantile(const VectorView& means, const VectorView& sds, double probability) {
  // A quantile above the median is computed in the upper tail, where the probabilities retain their relative precision.
  const double sign = probability > 0.5 ? -1 : 1, tail_probability = std::min(probability, 1 - probability);
  const double normal_score = Probability::from_value(Block::Constant(tail_probability)).score()[0];
  const auto component_quantiles = sign * means.array() + normal_score * sds.array();
  const double mixture_mean = means.mean(), component_count = static_cast<double>(means.size());
  const double mixture_sd =
      std::sqrt((sds.squaredNorm() + (means.array() - mixture_mean).square().sum()) / component_count);
  // Newton's method is safeguarded by bisection. The smallest and largest component quantiles bracket the root.
  // After `kMaxNewtonIterations`, only bisection is used.
  constexpr int kMaxQuantileIterations = 200, kMaxNewtonIterations = 20;
  // Once the tail probability has this relative error, one more Newton step is sufficient.
  constexpr double kRelativeTolerance = 1e-4;
  double lower_bound = component_quantiles.minCoeff(), upper_bound = component_quantiles.maxCoeff(),
         x = std::clamp(sign * mixture_mean + normal_score * mixture_sd, lower_bound, upper_bound);
  for (int iteration = 0; iteration < kMaxQuantileIterations && lower_bound < upper_bound; ++iteration) {
    double cdf_sum = 0, density_sum = 0;
    for (Index start_index = 0; start_index < means.size(); start_index += kBlockSize) {
      const Index lane_count = std::min(kBlockSize, means.size() - start_index);
      const Block inverse_sd = load_block(sds, start_index).inverse(),
                  z = (x - sign * load_block(means, start_index)) * inverse_sd;
      cdf_sum += Probability::from_score(z).value().head(lane_count).sum();
      density_sum += (vexp(-z.square() / 2) * inverse_sd).head(lane_count).sum();
    }
    (cdf_sum < tail_probability * component_count ? lower_bound : upper_bound) = x;
    const double next_x = x + (tail_probability * component_count - cdf_sum) * std::sqrt(2 * kPi) / density_sum;
    const bool is_in_bracket = next_x >= lower_bound && next_x <= upper_bound;
    if (is_in_bracket && std::abs(cdf_sum / (tail_probability * component_count) - 1) < kRelativeTolerance)
      return sign * next_x;
    x = is_in_bracket && iteration < kMaxNewtonIterations ? next_x : std::midpoint(lower_bound, upper_bound);
    if (x == lower_bound || x == upper_bound) break;
  }
  return sign * x;
}

}  // namespace longcop
