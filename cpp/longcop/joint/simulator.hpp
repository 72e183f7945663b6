#pragma once

#include <array>
#include <vector>

#include "longcop/joint/model.hpp"

namespace longcop::joint {

/// Draws both outcomes so that every visit has the fitted copula and each outcome retains its serial correlation.
///
/// Innovation scores are independent pairs from the copula. For marginal scores, let A and B be the symmetric roots of
/// a subject's two correlation matrices, and let a and b be standard normal vectors with corr(a_t, b_t) = c_t. Then Aa
/// and Bb have the margins' correlation matrices, and their correlation at visit t is r_t = ((A o B) c)_t, where o is
/// the elementwise product. c is chosen so that r equals the correlation of normal scores under the copula. The
/// component of Bb that is independent of Aa is then the input of the copula's conditional quantile function.
class Simulator {
 public:
  using MarginSimulators = std::vector<std::shared_ptr<const margin::Simulator>>;

  /// @param margins One for each outcome.
  /// @param pairs The visits that have every outcome.
  /// @param copula The family, rotation and df.
  /// @param theta The copula parameter of each level.
  /// @throws DataError If the arguments are inconsistent.
  Simulator(MarginSimulators margins, PairIndex pairs, copula::Copula copula, const Vector& theta);
  /// Simulates from the fitted margins of `model`, which must outlive the simulator.
  Simulator(const Model& model, copula::Copula copula, const Vector& theta);

  struct Draw {
    /// Each outcome's response, by its rows.
    std::vector<Vector> y;
    /// The second outcome from Bb itself, which follows its margin exactly. Empty where y[1] does so too.
    Vector exact_second_response;
  };
  Draw draw(Rng& rng) const;

 private:
  /// Sets `coupling_` and `achieved_correlations_`. `schedule` is that of the outcome at `outcome_index`.
  void solve_coupling(const Vector& target_correlations, std::size_t outcome_index, const panel::SeriesIndex& schedule);

  MarginSimulators margins_;
  PairIndex pairs_;
  copula::Copula copula_;
  Vector theta_;                             // By pair.
  Vector coupling_, achieved_correlations_;  // c and r, by pair; or empty.
};

}  // namespace longcop::joint
