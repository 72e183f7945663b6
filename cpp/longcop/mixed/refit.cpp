#include "longcop/mixed/refit.hpp"

namespace longcop::mixed {

std::vector<WarmStart> find_warm_starts(const FittedModel& original, int threads) {
  Likelihood likelihood(original.design, original.reml, threads);
  return make_warm_starts(original.design.parameterization(), search_full_sample(likelihood));
}

std::optional<Estimate> Refitter::refit(const Sample& sample) {
  if (!likelihood_.load(sample)) return std::nullopt;
  if (likelihood_.design().parameterization().size() == 0) {
    return std::isfinite(likelihood_.compute_value(Vector(), nullptr)) ? std::optional(likelihood_.compute_estimate())
                                                                       : std::nullopt;
  }
  last_optimum_ = move_to_limit(likelihood_, find_optima_from(likelihood_, starts_).front());
  return get_last_estimate();
}

std::optional<Estimate> Refitter::refit_perturbed(const Sample& sample) {
  if (likelihood_.design().parameterization().size() == 0) return refit(sample);
  if (!likelihood_.load(sample)) return std::nullopt;
  last_optimum_ = minimize_from(likelihood_, make_warm_start(likelihood_.design().parameterization(), last_optimum_));
  return is_estimate(last_optimum_) ? get_last_estimate() : refit(sample);
}

std::optional<Estimate> Refitter::get_last_estimate() {
  if (!is_estimate(last_optimum_)) return std::nullopt;
  likelihood_.set_point(last_optimum_.x);
  return likelihood_.compute_estimate();
}

void Refitter::copy_coefficients(const Estimate& estimate, VectorRef coefficients) const {
  coefficients = estimate.beta;
  for (Index i : likelihood_.aliased()) coefficients[i] = kNaN;
}

}  // namespace longcop::mixed
