#include "longcop/arrays/mixed.hpp"

#include <numeric>

#include "longcop/arrays/mixed_data.hpp"
#include "longcop/covariance/report.hpp"
#include "longcop/mixed/inference/delta_method.hpp"

namespace longcop::arrays {

MixedModelData::MixedModelData(const LabelCodes& subjects, Numbers time, const Outcome& outcome)
    : rows_(subjects.codes, time, outcome.y),
      x_(rows_.gather_rows("x", outcome.x)),
      z_(rows_.gather_rows("z", outcome.z)),
      groups_(rows_.gather_rows("variance_by", outcome.variance_by)),
      design_(rows_.translate_row_errors([&] { return make_design(outcome); })) {}

mixed::Design MixedModelData::make_design(const Outcome& outcome) const {
  covariance::Specification specification{outcome.serial, outcome.options, outcome.nugget, outcome.blocks,
                                          make_numbered_names("z", z_.cols())};
  if (specification.blocks.empty() && z_.cols() > 0) specification.blocks = {z_.cols()};
  for (std::int64_t level : groups_.levels) specification.levels.push_back(std::to_string(level));
  const covariance::Data data{as_map(z_), rows_.schedule(), as_map(groups_.codes)};
  std::vector<std::string> names = make_numbered_names("x", x_.cols());
  names.emplace_back("y");
  return {std::make_shared<covariance::CovarianceModel>(data, specification),
          {as_map(rows_.y), as_map(x_)},
          std::move(names)};
}

MixedFit MixedModelData::report(const mixed::Fit& fit, const Settings& settings) const {
  MixedFit result{fit.estimate.beta,
                  fit.beta_covariance,
                  {},
                  {},
                  fit.llf,
                  design_.coefficient_count() + fit.identified_count,
                  design_.row_count(),
                  fit.converged,
                  fit.singular};
  for (const auto& parameter : covariance::report_variances(design_.covariance_model(), fit.estimate))
    result.variance.emplace_back(parameter.name, parameter.displayed_value());
  if (settings.inference) {
    result.dof =
        mixed::build_delta_method({design_, fit.estimate, fit.reml}, fit.list_free_parameters(), settings.threads)
            .compute_coefficient_dof();
  }
  return result;
}

MixedFit fit_mixed(const Visits& visits, const Outcome& outcome, const Settings& settings) {
  const MixedModelData model(LabelCodes(visits.subject), visits.time, outcome);
  return model.report(mixed::fit(model.design(), settings.reml, settings.threads), settings);
}

}  // namespace longcop::arrays
