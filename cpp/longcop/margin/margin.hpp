#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "longcop/margin/simulator.hpp"

namespace longcop::margin {

/// Each row's interval of normal scores, from Phi^-1(F(y-)) to Phi^-1(F(y)).
class NormalScores {
 public:
  NormalScores() = default;
  /// For a continuous distribution, where the two ends are equal and are stored once.
  explicit NormalScores(Vector scores) : upper_(std::move(scores)) {}
  NormalScores(Vector lower, Vector upper) : lower_(std::move(lower)), upper_(std::move(upper)) {}

  bool is_continuous() const { return lower_.size() == 0; }
  const Vector& lower() const { return is_continuous() ? upper_ : lower_; }
  const Vector& upper() const { return upper_; }

 private:
  Vector lower_, upper_;
};

/// The derivatives of some sums with respect to one margin's normal scores. Each term of a sum depends on one row's
/// score, and the arrays have a row for each term. They are borrowed.
struct SumDerivatives {
  /// The first `group_count` sums each cover one group of the terms, so one vector holds all their derivatives.
  Index group_count;
  /// Both may be empty if `group_count` is 0.
  IndexMap group_of_term;
  VectorView grouped;
  /// A column for each of the remaining sums.
  MatrixView dense;
};

/// The first-order effect of each cluster, through a margin's estimates, on sums of functions of its normal scores.
/// It owns its workspace, so it is not thread-safe.
class Influence {
 public:
  virtual ~Influence() = default;
  /// @param derivatives The derivatives of the sums.
  /// @param by_cluster Accumulates the effects, with a row for each cluster and a column for each sum.
  virtual void add_effects(const SumDerivatives& derivatives, MatrixRef by_cluster) = 0;
};

/// Fits a margin to one bootstrap replicate after another. Each thread needs a separate instance.
///
/// Each function fills `coefficients`, with NaN for those that the replicate cannot estimate.
class Refitter {
 public:
  virtual ~Refitter() = default;
  /// Fits the observed response with each series counted `series_weights` times.
  /// @return The normal scores, which are unspecified in a series of weight 0; or `std::nullopt` if the fit fails.
  virtual std::optional<NormalScores> refit_weighted(const Vector& series_weights, VectorRef coefficients) = 0;
  /// Fits a simulated response.
  /// @return The normal scores, or `std::nullopt` if the fit fails.
  virtual std::optional<NormalScores> refit_response(const Vector& response, VectorRef coefficients) = 0;
  /// Fits a response close to that of the last, successful `refit_response`, starting from its optimum.
  /// @return Whether the fit succeeded.
  virtual bool refit_perturbed(const Vector& response, VectorRef coefficients) = 0;
};

/// May be called from several threads at once. It must outlive the refitters that it returns.
using RefitterFactory = std::function<std::unique_ptr<Refitter>()>;

/// A fitted model of one outcome, as a copula model uses it. It is immutable, and must outlive the objects that it
/// makes.
class Margin {
 public:
  virtual ~Margin() = default;

  /// The scores of the observed response at the estimates.
  virtual const NormalScores& normal_scores() const = 0;
  Index row_count() const { return normal_scores().upper().size(); }
  virtual Index series_count() const = 0;
  /// The series of each row.
  virtual IndexVector list_row_series() const = 0;
  /// The number of coefficients that a refit reports.
  virtual Index coefficient_count() const = 0;
  /// For each row, the number of coefficients that are estimated from its visit alone, which raise its leverage. Empty
  /// if all visits share the coefficients.
  virtual Vector count_visit_coefficients() const { return {}; }

  /// @param term_of_row The row of `SumDerivatives` for each of the margin's rows, or -1 if it is in no sum.
  /// @param cluster_of_series The row of `by_cluster` for each series.
  /// @param threads The maximum number of threads.
  virtual std::unique_ptr<Influence> make_influence(IndexVector term_of_row, IndexVector cluster_of_series,
                                                    int threads) const = 0;
  /// Does the work that all replicates share, such as finding starting values, on at most `threads` threads.
  virtual RefitterFactory prepare_refits(int threads) const = 0;
  virtual std::unique_ptr<Simulator> make_simulator() const = 0;
};

}  // namespace longcop::margin
