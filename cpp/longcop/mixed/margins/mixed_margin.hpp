#pragma once

#include <optional>
#include <vector>

#include "longcop/covariance/diagonal.hpp"
#include "longcop/margin/margin.hpp"
#include "longcop/mixed/refit.hpp"

namespace longcop::mixed {

/// A linear mixed model as a margin. Its rows and series are those of the design.
class MixedMargin final : public margin::Margin {
 public:
  /// @param fitted The fit. Its design is borrowed.
  /// @param free_parameters The covariance parameters that are on no boundary and are not fixed.
  /// @param score_type The kind of normal scores.
  /// @param threads The maximum number of threads for computing them.
  MixedMargin(FittedModel fitted, std::vector<Index> free_parameters, margin::ScoreType score_type, int threads);

  const FittedModel& fitted() const { return fitted_; }
  const std::vector<Index>& free_parameters() const { return free_parameters_; }
  /// Null for innovation scores.
  const covariance::VarianceDiagonal* diagonal() const { return diagonal_ ? &*diagonal_ : nullptr; }

  const margin::NormalScores& normal_scores() const override { return normal_scores_; }
  Index series_count() const override { return fitted_.design.series_count(); }
  IndexVector list_row_series() const override { return fitted_.design.schedule().list_row_series(); }
  Index coefficient_count() const override { return fitted_.design.coefficient_count(); }
  std::unique_ptr<margin::Influence> make_influence(IndexVector term_of_row, IndexVector cluster_of_series,
                                                    int threads) const override;
  margin::RefitterFactory prepare_refits(int threads) const override;
  std::unique_ptr<margin::Simulator> make_simulator() const override;

 private:
  FittedModel fitted_;
  std::vector<Index> free_parameters_;
  margin::ScoreType score_type_;
  std::optional<covariance::VarianceDiagonal> diagonal_;
  margin::NormalScores normal_scores_;
};

}  // namespace longcop::mixed
