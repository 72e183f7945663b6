#include "longcop/mcmc/diagnostics.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <boost/sort/pdqsort/pdqsort.hpp>

#include "longcop/math/normal.hpp"
#include "longcop/runtime/interrupt.hpp"
#include "longcop/runtime/parallel.hpp"

namespace longcop::mcmc {
namespace {

/// A chain is stuck if it repeats one value for more than its length over the divisor and more than the minimum length.
constexpr Index kStuckLengthDivisor = 10, kMinStuckLength = 50;

struct IndexedValue {
  double value;
  Index index;
};

/// Fills `normal_scores` with the normal scores of the ranks in `sorted_draws`. Tied values get their average rank.
void fill_normal_scores(const std::vector<IndexedValue>& sorted_draws, Matrix& normal_scores) {
  const Index draw_count = std::ssize(sorted_draws);
  Vector ranks(draw_count);
  for (Index first_tie_index = 0, end_tie_index = 0; first_tie_index < draw_count; first_tie_index = end_tie_index) {
    while (++end_tie_index < draw_count && sorted_draws[end_tie_index].value == sorted_draws[first_tie_index].value) {
    }
    std::fill(ranks.data() + first_tie_index, ranks.data() + end_tie_index,
              static_cast<double>(first_tie_index + end_tie_index + 1) / 2);
  }
  for (Index start_index = 0; start_index < draw_count; start_index += kBlockSize) {
    const Block probability = (load_block(ranks, start_index) - 0.375) / (static_cast<double>(draw_count) + 0.25);
    store_block(normal_quantile(probability, 1 - probability), ranks, start_index);
  }
  for (Index i = 0; i < draw_count; ++i) normal_scores(sorted_draws[i].index) = ranks[i];
}

double compute_quantile(const std::vector<IndexedValue>& sorted_draws, double probability) {
  const double fractional_index = probability * static_cast<double>(sorted_draws.size() - 1);
  const auto lower_index = static_cast<std::size_t>(fractional_index);
  return std::lerp(sorted_draws[lower_index].value, sorted_draws[lower_index + 1].value,
                   fractional_index - static_cast<double>(lower_index));
}

/// The within-chain and total variances and the autocovariances of half-chains, each centred on its mean.
class SplitChainMoments {
 public:
  explicit SplitChainMoments(const Matrix& half_chains) : half_chain_length_(static_cast<double>(half_chains.rows())) {
    const Eigen::RowVectorXd means = half_chains.colwise().mean();
    centred_ = half_chains.rowwise() - means;
    within_variance_ = compute_autocovariance(0) * half_chain_length_ / (half_chain_length_ - 1);
    total_variance_ = within_variance_ * (half_chain_length_ - 1) / half_chain_length_ +
                      (means.array() - means.mean()).square().sum() / static_cast<double>(means.size() - 1);
  }

  double compute_r_hat() const {
    return within_variance_ > 0 ? std::sqrt(total_variance_ / within_variance_) : kInfinity;
  }

  /// Returns the effective sample size by Geyer's initial monotone sequence: sums of adjacent autocorrelations are made
  /// non-increasing and truncated at the first that is not positive.
  double compute_ess() const {
    if (!(total_variance_ > 0)) return 0;
    const auto compute_autocorrelation = [&](Index lag) {
      return lag == 0 ? 1 : 1 - (within_variance_ - compute_autocovariance(lag)) / total_variance_;
    };
    double autocorrelation_time = -1, min_pair_sum = kInfinity;
    for (Index lag = 0;; lag += 2) {
      if (lag % 64 == 62) check_interrupt();
      const double even_correlation = compute_autocorrelation(lag),
                   pair_sum = even_correlation + compute_autocorrelation(lag + 1);
      if (!(pair_sum > 0) || lag + 4 >= centred_.rows()) {
        autocorrelation_time += pair_sum >= 0 ? even_correlation : std::max(even_correlation, 0.0);
        break;
      }
      autocorrelation_time += 2 * (min_pair_sum = std::min(min_pair_sum, pair_sum));
    }
    const auto total_draw_count = static_cast<double>(centred_.size());
    return total_draw_count / std::max(autocorrelation_time, 1 / std::log10(total_draw_count));
  }

 private:
  double compute_autocovariance(Index lag) const {
    double sum = 0;
    for (const auto chain : centred_.colwise())
      sum += chain.head(chain.size() - lag).dot(chain.tail(chain.size() - lag));
    return sum / static_cast<double>(centred_.size());
  }

  Matrix centred_;
  double half_chain_length_, within_variance_, total_variance_;
};

/// Returns whether a chain is constant, or repeats one value for more than `max_run_length` consecutive draws.
bool has_stuck_chain(const MatrixView& draws) {
  const Index max_run_length = std::max<Index>(draws.rows() / kStuckLengthDivisor, kMinStuckLength);
  for (const auto chain : draws.colwise()) {
    for (Index i = 1, run_length = 1; i < chain.size(); ++i) {
      run_length = chain[i] == chain[i - 1] ? run_length + 1 : 1;
      if (run_length > max_run_length || run_length == chain.size()) return true;
    }
  }
  return false;
}

}  // namespace

Diagnostics compute_diagnostics(const MatrixView& draws) {
  const Index half_length = draws.rows() / 2;
  Matrix half_chains(half_length, 2 * draws.cols());
  half_chains << draws.topRows(half_length), draws.bottomRows(half_length);
  Diagnostics diagnostics{};
  diagnostics.mean = draws.mean();
  diagnostics.sd = std::sqrt((draws.array() - diagnostics.mean).square().sum() / static_cast<double>(draws.size() - 1));
  const double ess_mean = SplitChainMoments(half_chains).compute_ess();
  diagnostics.mcse = ess_mean > 0 ? diagnostics.sd / std::sqrt(ess_mean) : kInfinity;

  std::vector<IndexedValue> sorted_draws(half_chains.size());
  for (Index i = 0; i < half_chains.size(); ++i) sorted_draws[i] = {half_chains(i), i};
  const auto compare_values = [](const IndexedValue& a, const IndexedValue& b) { return a.value < b.value; };
  boost::sort::pdqsort_branchless(sorted_draws.begin(), sorted_draws.end(), compare_values);
  diagnostics.ess_tail = kInfinity;
  for (double probability : {0.05, 0.95}) {
    const Matrix tail_indicators = (half_chains.array() <= compute_quantile(sorted_draws, probability)).cast<double>();
    diagnostics.ess_tail = std::min(diagnostics.ess_tail, SplitChainMoments(tail_indicators).compute_ess());
  }
  Matrix normal_scores(half_chains.rows(), half_chains.cols());
  fill_normal_scores(sorted_draws, normal_scores);
  const SplitChainMoments bulk_moments(normal_scores);
  diagnostics.ess_bulk = bulk_moments.compute_ess();

  // The R-hat of the absolute deviations from the median detects a chain with a different scale. Each half of
  // `sorted_draws` is already ordered, so a merge is sufficient.
  const double median =
      (sorted_draws[sorted_draws.size() / 2 - 1].value + sorted_draws[sorted_draws.size() / 2].value) / 2;
  const auto median_iterator = sorted_draws.begin() + std::ssize(sorted_draws) / 2;
  for (IndexedValue& entry : sorted_draws) entry.value = std::abs(entry.value - median);
  std::reverse(sorted_draws.begin(), median_iterator);
  std::inplace_merge(sorted_draws.begin(), median_iterator, sorted_draws.end(), compare_values);
  fill_normal_scores(sorted_draws, normal_scores);
  diagnostics.r_hat = has_stuck_chain(draws)
                          ? kInfinity
                          : std::max(bulk_moments.compute_r_hat(), SplitChainMoments(normal_scores).compute_r_hat());
  return diagnostics;
}

Matrix compute_diagnostics_table(const MatrixView& values, Index chains, int threads) {
  Matrix table(values.cols(), 6);
  parallel_for(values.cols(), threads, [&](Index j) {
    const auto [mean, sd, mcse, ess_bulk, ess_tail, r_hat] =
        compute_diagnostics(MatrixMap(values.col(j).data(), values.rows() / chains, chains));
    table.row(j) << mean, sd, mcse, ess_bulk, ess_tail, r_hat;
  });
  return table;
}

}  // namespace longcop::mcmc
