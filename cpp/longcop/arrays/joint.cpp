#include "longcop/arrays/joint.hpp"

#include "longcop/arrays/mixed_data.hpp"
#include "longcop/joint/standard_errors.hpp"
#include "longcop/mixed/margins/mixed_margin.hpp"
#include "longcop/panel/alignment.hpp"

namespace longcop::arrays {
namespace {

struct LabeledPairs {
  joint::PairIndex index;
  /// The label in `by` of each dependence level.
  std::vector<std::int64_t> labels;
};

/// Returns the rows that have both outcomes, sorted by their label in `by`.
LabeledPairs make_pairs(const SortedRows& first_rows, const SortedRows& second_rows, const LabelCodes& subjects,
                        Labels by) {
  std::vector<IndexVector> rows = panel::align_rows(std::array{first_rows.order, second_rows.order});
  const Index pair_count = rows[0].size();
  const LabelCodes row_labels = first_rows.gather_rows("by", by);
  joint::check_pair_count(pair_count, "outcomes");
  if (by.empty()) return {{std::move(rows), IndexVector{{0, pair_count}}}, {0}};

  std::vector<std::int64_t> pair_labels;
  for (Index row : rows[0]) pair_labels.push_back(row_labels.levels[row_labels.codes[row]]);
  const LabelCodes levels(pair_labels);
  if (levels.levels.size() > 1) {
    std::vector<std::string> names;
    for (std::int64_t label : levels.levels) names.push_back("by is " + std::to_string(label));
    const IndexVector table_rows = first_rows.order(rows[0]), pair_subjects = subjects.codes(table_rows);
    joint::check_subject_counts(as_map(pair_subjects), as_map(levels.codes), names);
  }
  joint::check_coordinate_count(std::ssize(levels.levels), "by");
  panel::RowOrder by_level = panel::order_rows(as_map(levels.codes));
  for (IndexVector& outcome_rows : rows) outcome_rows = IndexVector(outcome_rows(by_level.rows));
  return {{std::move(rows), std::move(by_level.offsets)}, levels.levels};
}

/// Returns the subject code of each series in `rows`.
IndexVector list_series_codes(const SortedRows& rows, const LabelCodes& subjects) {
  return rows.offsets.head(rows.offsets.size() - 1).unaryExpr([&](Index row) {
    return subjects.codes[rows.order[row]];
  });
}

}  // namespace

JointFit fit_joint(const Visits& visits, const Outcome& first, const Outcome& second, const Dependence& dependence,
                   const Settings& settings) {
  const copula::Fitter fitter(dependence.copula, dependence.rotation, dependence.df);
  margin::check_score_type(dependence.scores, !visits.time.empty());
  const LabelCodes subjects(visits.subject);
  const std::array<MixedModelData, 2> outcomes{MixedModelData(subjects, visits.time, first),
                                               MixedModelData(subjects, visits.time, second)};
  LabeledPairs pairs = make_pairs(outcomes[0].rows(), outcomes[1].rows(), subjects, dependence.by);

  JointFit result;
  joint::Margins margins;
  std::vector<IndexVector> subject_codes;
  for (std::size_t i = 0; const MixedModelData& outcome : outcomes) {
    const mixed::Fit fit = mixed::fit(outcome.design(), settings.reml, settings.threads);
    result.margins[i++] = outcome.report(fit, settings);
    margins.push_back(std::make_shared<mixed::MixedMargin>(mixed::FittedModel{outcome.design(), fit.estimate, fit.reml},
                                                           fit.list_free_parameters(), dependence.scores,
                                                           settings.threads));
    subject_codes.push_back(list_series_codes(outcome.rows(), subjects));
  }
  const joint::Model model(std::move(margins), subject_codes, std::move(pairs.index), {});
  const copula::Fit fit = fitter.fit(model.to_copula_sample(), settings.threads);
  const copula::Copula copula = fitter.make_copula(fit.df);

  result.n_pairs = model.pair_count();
  result.levels = std::move(pairs.labels);
  result.theta = fit.theta;
  result.tau = fit.theta.unaryExpr([&](double theta) { return copula.compute_measure(copula::Measure::kTau, theta); });
  result.df = fit.df;
  result.copula_llf = fit.llf;
  result.converged = fit.converged && std::ranges::all_of(result.margins, &MixedFit::converged);
  result.singular = fit.theta_on_boundary.any();
  if (settings.inference) {
    joint::LevelStandardErrors standard_errors = joint::compute_level_se(model, fitter, fit, settings.threads);
    result.theta_se = std::move(standard_errors.theta);
    result.tau_se = std::move(standard_errors.tau);
  }
  return result;
}

}  // namespace longcop::arrays
