#include "longcop/mixed/bootstrap.hpp"

#include <algorithm>
#include <utility>

#include "longcop/covariance/report.hpp"
#include "longcop/covariance/simulator.hpp"
#include "longcop/mixed/residuals.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::mixed {
namespace {

/// Throws if too few clusters inform some covariance parameter. A resample that omitted all of them would silently
/// leave that parameter at its starting value.
void check_resample_support(const Design& design) {
  constexpr Index kMinClusterCount = 8;  // About 1 resample in 3,000 then omits all of them.
  const Index serial_support = design.parameterization().structure().compute_min_support();
  std::vector<Index> support(design.covariance_model().specification().levels.size()), last_cluster(support.size(), -1);
  design.clusters().for_each_series([&](Index cluster, Index series) {
    for (Index row = design.first_row(series);
         design.covariance_model().has_groups() && row < design.first_row(series + 1); ++row)
      support[design.covariance_model().group(row)] +=
          std::exchange(last_cluster[design.covariance_model().group(row)], cluster) != cluster;
  });
  if (serial_support > 0) support.push_back(serial_support);
  if (std::ranges::all_of(support, [&](Index cluster_count) {
        return cluster_count >= std::min(kMinClusterCount, design.clusters().level_count());
      }))
    return;
  throw with_options(
      DataError(format_message(
          "A level of variance_by, a lag or a pair of times is seen in only ", std::ranges::min(support),
          " of the subjects, so some resamples could not estimate its parameter. Use method='parametric'.")),
      {{"method", "parametric"}});
}

covariance::Simulator make_simulator(const FittedModel& fitted) {
  return {fitted.design.covariance_model(), fitted.estimate, compute_marginal_means(fitted.design, fitted.estimate)};
}

}  // namespace

Vector simulate(const FittedModel& fitted, std::uint64_t seed) {
  Rng rng(seed);
  return make_simulator(fitted).draw(rng);
}

resample::Replicates bootstrap(const FittedModel& fitted, bool with_variances,
                               const resample::BootstrapOptions& options) {
  const Design& design = fitted.design;
  if (with_variances && options.method == resample::Method::kSubject) check_resample_support(design);
  const std::vector<WarmStart> starts = find_warm_starts(fitted, options.threads);
  const Index variance_count =
      with_variances ? get_variance_values(design.covariance_model(), fitted.estimate).size() : 0;
  std::optional<covariance::Simulator> simulator;
  if (options.method == resample::Method::kParametric) simulator.emplace(make_simulator(fitted));
  return resample::bootstrap(options, design.coefficient_count() + variance_count, [&] {
    return [&, refitter = std::make_shared<Refitter>(fitted, starts)](Rng& rng, VectorRef estimates) {
      std::optional<Estimate> estimate;
      if (simulator) {
        estimate = refitter->refit({simulator->draw(rng), Vector()});
      } else {
        estimate = refitter->refit({design.data().y, design.clusters().draw_series_weights(rng)});
      }
      if (!estimate) return false;
      refitter->copy_coefficients(*estimate, estimates.head(design.coefficient_count()));
      if (with_variances)
        estimates.tail(variance_count) = get_displayed_variances(design.covariance_model(), *estimate);
      return true;
    };
  });
}

}  // namespace longcop::mixed
