#include "longcop/joint/model.hpp"

#include <algorithm>

#include "longcop/panel/alignment.hpp"
#include "longcop/panel/grouping_factor.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::joint {

Model::Model(Margins margins, std::span<const IndexVector> subject_codes, PairIndex pairs, Matrix rows,
             const IndexMap& cluster_codes)
    : margins_(std::move(margins)), pairs_(std::move(pairs)), rows_(std::move(rows)) {
  std::vector<Index> row_counts;
  for (const auto& margin : margins_) row_counts.push_back(margin->row_count());
  pairs_.validate(row_counts);
  if (is_regression() && rows_.rows() != level_count())
    throw DataError(format_message("The dependence design has ", rows_.rows(), " rows; expected ", level_count(),
                                   ", one per level."));
  assign_clusters(subject_codes, cluster_codes);

  if (level_count() > 1) pair_levels_.resize(pair_count());
  for (Index level = 0; level_count() > 1 && level < level_count(); ++level)
    std::fill(pair_levels_.data() + offsets()[level], pair_levels_.data() + offsets()[level + 1], level);

  for (std::size_t i = 0; i < margins_.size(); ++i) {
    const margin::NormalScores& scores = margins_[i]->normal_scores();
    if (!scores.is_continuous())
      throw ModelError(
          format_message("The copula's likelihood needs continuous margins, but margin ", i, " is not continuous."));
    scores_.push_back(pairs_.gather_to_pairs(i, scores.upper()));
  }
}

void Model::assign_clusters(std::span<const IndexVector> subject_codes, const IndexMap& cluster_codes) {
  const auto has_code_per_series = [](const IndexVector& codes, const auto& margin) {
    return codes.size() == margin->series_count();
  };
  if (!std::ranges::equal(subject_codes, margins_, has_code_per_series))
    throw DataError("Each margin needs a subject code for each of its series.");
  const panel::SubjectNumbering subjects = panel::number_subjects(subject_codes);
  const panel::GroupingFactor clusters(subjects.subject_count, cluster_codes);
  const auto to_cluster = [&](Index subject) { return clusters.level(subject); };
  cluster_count_ = clusters.level_count();
  IndexVector pair_subjects(pair_count());
  for (std::size_t i = 0; i < margins_.size(); ++i) {
    const IndexVector row_series = margins_[i]->list_row_series();
    for (Index pair = 0; pair < pair_count(); ++pair) {
      const Index subject = subjects.indices[i][row_series[pairs_.rows[i][pair]]];
      if (i > 0 && subject != pair_subjects[pair])
        throw DataError(format_message("The margins assign pair ", pair,
                                       " to different subjects: ", pair_subjects[pair], " and ", subject, "."));
      pair_subjects[pair] = subject;
    }
    series_clusters_.emplace_back(subjects.indices[i].unaryExpr(to_cluster));
  }
  pair_clusters_ = pair_subjects.unaryExpr(to_cluster);
}

Matrix Model::compute_gram(const VectorView& weights) const {
  const Vector by_level = copula::sum_by_level(offsets(), weights);
  if (!is_regression()) return by_level.asDiagonal();
  Matrix sums(rows_.cols(), rows_.cols());
  for (Index j = 0; j < sums.cols(); ++j) sums.col(j) = rows_.transpose() * by_level.cwiseProduct(rows_.col(j));
  return sums;
}

void Model::validate_fit(const copula::Fit& fit) const {
  if (fit.theta.size() != level_count() || fit.theta_on_boundary.size() != level_count() ||
      fit.position.size() != coordinate_count())
    throw DataError(format_message("fit.theta, fit.theta_on_boundary and fit.position have lengths ", fit.theta.size(),
                                   ", ", fit.theta_on_boundary.size(), " and ", fit.position.size(), "; expected ",
                                   level_count(), ", ", level_count(), " and ", coordinate_count(), "."));
}

}  // namespace longcop::joint
