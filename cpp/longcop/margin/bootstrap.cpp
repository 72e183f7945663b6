#include "longcop/margin/bootstrap.hpp"

namespace longcop::margin {

resample::Replicates bootstrap_coefficients(const Margin& margin, const panel::GroupingFactor& clusters,
                                            const resample::BootstrapOptions& options) {
  const auto simulator = options.method == resample::Method::kParametric ? margin.make_simulator() : nullptr;
  if (simulator && simulator->correlation_roots())
    throw ModelError("The parametric bootstrap of a single margin needs independent normal scores.");
  const RefitterFactory make_refitter = margin.prepare_refits(options.threads);
  return resample::bootstrap(options, margin.coefficient_count(), [&] {
    return [&, refitter = std::shared_ptr<Refitter>(make_refitter())](Rng& rng, VectorRef coefficients) {
      if (!simulator) return refitter->refit_weighted(clusters.draw_series_weights(rng), coefficients).has_value();
      return refitter->refit_response(simulator->to_response(simulator->draw_white_noise(rng)), coefficients)
          .has_value();
    };
  });
}

}  // namespace longcop::margin
