#include "longcop/mixed/margins/visit_margin.hpp"

#include <algorithm>
#include <deque>
#include <functional>

#include "longcop/mixed/margins/mixed_margin.hpp"
#include "longcop/mixed/residuals.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::mixed {
namespace {

struct VisitRegression {
  MixedMargin margin;
  /// The outcome's row for each of its rows, and the outcome's series for each of its series.
  IndexVector rows, series;
  /// The index of its first coefficient among those of all the visits.
  Index first_coefficient;
};

/// A deque, because refitters and influences point to its elements.
using VisitRegressions = std::deque<VisitRegression>;

void scatter_rows(const VisitRegression& visit, const Vector& values, Vector& outcome_values) {
  for (Index i = 0; i < values.size(); ++i) outcome_values[visit.rows[i]] = values[i];
}

Vector gather_rows(const Vector& values, const IndexVector& rows) {
  return rows.unaryExpr([&](Index row) { return values[row]; });
}

class VisitInfluence final : public margin::Influence {
 public:
  VisitInfluence(const VisitRegressions& visits, const IndexVector& term_of_row, const IndexVector& cluster_of_series,
                 int threads) {
    for (const VisitRegression& visit : visits)
      influences_.push_back(
          visit.margin.make_influence(term_of_row(visit.rows), cluster_of_series(visit.series), threads));
  }

  void add_effects(const margin::SumDerivatives& derivatives, MatrixRef by_cluster) override {
    for (const auto& influence : influences_) influence->add_effects(derivatives, by_cluster);
  }

 private:
  std::vector<std::unique_ptr<margin::Influence>> influences_;
};

class VisitRefitter final : public margin::Refitter {
 public:
  VisitRefitter(const VisitRegressions& visits, Index row_count, const std::vector<margin::RefitterFactory>& factories)
      : visits_(visits), row_count_(row_count) {
    for (const auto& make_refitter : factories) refitters_.push_back(make_refitter());
  }

  std::optional<margin::NormalScores> refit_weighted(const Vector& series_weights, VectorRef coefficients) override {
    return refit_visits([&](std::size_t i) {
      return refitters_[i]->refit_weighted(gather_rows(series_weights, visits_[i].series),
                                           select_coefficients(i, coefficients));
    });
  }

  std::optional<margin::NormalScores> refit_response(const Vector& response, VectorRef coefficients) override {
    return refit_visits([&](std::size_t i) {
      return refitters_[i]->refit_response(gather_rows(response, visits_[i].rows),
                                           select_coefficients(i, coefficients));
    });
  }

  bool refit_perturbed(const Vector& response, VectorRef coefficients) override {
    for (std::size_t i = 0; i < visits_.size(); ++i) {
      if (!refitters_[i]->refit_perturbed(gather_rows(response, visits_[i].rows), select_coefficients(i, coefficients)))
        return false;
    }
    return true;
  }

 private:
  VectorRef select_coefficients(std::size_t i, VectorRef coefficients) const {
    return coefficients.segment(visits_[i].first_coefficient, visits_[i].margin.coefficient_count());
  }

  template <class Refit>
  std::optional<margin::NormalScores> refit_visits(const Refit& refit_visit) const {
    Vector scores(row_count_);
    for (std::size_t i = 0; i < visits_.size(); ++i) {
      const std::optional<margin::NormalScores> visit_scores = refit_visit(i);
      if (!visit_scores) return std::nullopt;
      scatter_rows(visits_[i], visit_scores->upper(), scores);
    }
    return margin::NormalScores(std::move(scores));
  }

  const VisitRegressions& visits_;
  Index row_count_;
  std::vector<std::unique_ptr<margin::Refitter>> refitters_;
};

class VisitSimulator final : public margin::Simulator {
 public:
  VisitSimulator(const VisitRegressions& visits, Index row_count)
      : visits_(visits), means_(row_count), standard_deviations_(row_count) {
    for (const VisitRegression& visit : visits) {
      const auto& [design, estimate, reml] = visit.margin.fitted();
      scatter_rows(visit, compute_marginal_means(design, estimate), means_);
      scatter_rows(visit, compute_marginal_sds(design.covariance_model(), estimate), standard_deviations_);
    }
  }

  Index row_count() const override { return means_.size(); }

  /// The stream is consumed visit by visit, which fixes the draws that a seed gives.
  Vector draw_white_noise(Rng& rng) const override {
    Vector noise(row_count()), visit_noise;
    for (const VisitRegression& visit : visits_) {
      visit_noise.resize(visit.rows.size());
      fill_normal(rng, as_span(visit_noise));
      scatter_rows(visit, visit_noise, noise);
    }
    return noise;
  }

  const covariance::CorrelationRoots* correlation_roots() const override { return nullptr; }

  Vector to_response(Vector values) const override {
    values = means_ + standard_deviations_.cwiseProduct(values);
    return values;
  }

 private:
  const VisitRegressions& visits_;
  Vector means_, standard_deviations_;
};

class VisitMargin final : public margin::Margin {
 public:
  VisitMargin(std::vector<VisitFit> fits, IndexVector row_series, margin::ScoreType score_type)
      : row_series_(std::move(row_series)) {
    Vector scores(row_series_.size());
    for (auto& [fitted, free_parameters, rows] : fits) {
      const IndexVector first_rows = rows(fitted.design.schedule().offsets.head(fitted.design.series_count()));
      visits_.push_back({MixedMargin(std::move(fitted), std::move(free_parameters), score_type, 1), std::move(rows),
                         row_series_(first_rows), coefficient_count_});
      coefficient_count_ += visits_.back().margin.coefficient_count();
      scatter_rows(visits_.back(), visits_.back().margin.normal_scores().upper(), scores);
    }
    normal_scores_ = margin::NormalScores(std::move(scores));
  }

  const margin::NormalScores& normal_scores() const override { return normal_scores_; }
  Index series_count() const override { return row_series_.maxCoeff() + 1; }
  IndexVector list_row_series() const override { return row_series_; }
  Index coefficient_count() const override { return coefficient_count_; }

  Vector count_visit_coefficients() const override {
    Vector counts(row_count());
    for (const VisitRegression& visit : visits_)
      counts(visit.rows).setConstant(static_cast<double>(visit.margin.coefficient_count()));
    return counts;
  }

  std::unique_ptr<margin::Influence> make_influence(IndexVector term_of_row, IndexVector cluster_of_series,
                                                    int threads) const override {
    return std::make_unique<VisitInfluence>(visits_, term_of_row, cluster_of_series, threads);
  }

  margin::RefitterFactory prepare_refits(int threads) const override {
    std::vector<margin::RefitterFactory> factories;
    for (const VisitRegression& visit : visits_) factories.push_back(visit.margin.prepare_refits(threads));
    return [this, factories] { return std::make_unique<VisitRefitter>(visits_, row_count(), factories); };
  }

  std::unique_ptr<margin::Simulator> make_simulator() const override {
    return std::make_unique<VisitSimulator>(visits_, row_count());
  }

 private:
  IndexVector row_series_;
  VisitRegressions visits_;
  Index coefficient_count_ = 0;
  margin::NormalScores normal_scores_;
};

bool is_partition(const std::vector<VisitFit>& visits, Index row_count) {
  IndexVector counts = IndexVector::Zero(row_count);
  for (const VisitFit& visit : visits) {
    if (visit.rows.size() != visit.fitted.design.row_count() || !is_in_range(visit.rows, row_count) ||
        !std::ranges::is_sorted(visit.rows))
      return false;
    for (Index row : visit.rows) ++counts[row];
  }
  return row_count > 0 && (counts.array() == 1).all();
}

}  // namespace

std::unique_ptr<margin::Margin> make_visit_margin(std::vector<VisitFit> visits, IndexVector row_series,
                                                  margin::ScoreType score_type) {
  if (!is_partition(visits, row_series.size()) || row_series.minCoeff() < 0)
    throw DataError("The visits' rows must be ascending and must partition the outcome's rows.");
  // A single visit has no coefficients that other visits lack, so it is an ordinary regression.
  if (visits.size() == 1)
    return std::make_unique<MixedMargin>(visits[0].fitted, visits[0].free_parameters, score_type, 1);
  return std::make_unique<VisitMargin>(std::move(visits), std::move(row_series), score_type);
}

}  // namespace longcop::mixed
