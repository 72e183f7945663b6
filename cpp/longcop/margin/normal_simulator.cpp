#include "longcop/margin/normal_simulator.hpp"

#include <optional>

#include "longcop/covariance/diagonal.hpp"

namespace longcop::margin {
namespace {

class NormalSimulator final : public Simulator {
 public:
  NormalSimulator(const covariance::CovarianceModel& model, const covariance::Parameters& parameters, Vector means,
                  ScoreType score_type)
      : row_count_(model.row_count()) {
    if (score_type == ScoreType::kInnovation) {
      innovation_simulator_.emplace(model, parameters, std::move(means));
      return;
    }
    means_ = std::move(means);
    standard_deviations_ = compute_marginal_sds(model, parameters);
    roots_.emplace(model, parameters);
  }

  Index row_count() const override { return row_count_; }

  Vector draw_white_noise(Rng& rng) const override {
    Vector noise(row_count_);
    fill_normal(rng, as_span(noise));
    return noise;
  }

  const covariance::CorrelationRoots* correlation_roots() const override { return roots_ ? &*roots_ : nullptr; }

  Vector to_response(Vector values) const override {
    if (innovation_simulator_) return innovation_simulator_->to_response(std::move(values));
    values = means_ + standard_deviations_.cwiseProduct(values);
    return values;
  }

 private:
  Index row_count_;
  /// Set for innovation scores. The other members are set for marginal scores.
  std::optional<covariance::Simulator> innovation_simulator_;
  Vector means_, standard_deviations_;
  std::optional<covariance::CorrelationRoots> roots_;
};

}  // namespace

std::unique_ptr<Simulator> make_normal_simulator(const covariance::CovarianceModel& model,
                                                 const covariance::Parameters& parameters, Vector means,
                                                 ScoreType score_type) {
  return std::make_unique<NormalSimulator>(model, parameters, std::move(means), score_type);
}

}  // namespace longcop::margin
