#include "longcop/covariance/serial/structure.hpp"

namespace longcop::serial {
namespace {

/// Brownian motion from the origin, scaled to variance 1 at the mean elapsed time.
class Brownian final : public Structure {
 public:
  Brownian(const SeriesIndex& schedule, const Options& options)
      : origin_(get_option<double>(options, "origin").value_or(0)),
        rate_(1 / summarise_elapsed_times(schedule, origin_).mean_elapsed) {}

 private:
  Box compute_bounds() const override { return {}; }
  std::vector<Vector> list_starts() const override { return {Vector()}; }
  void report(const Vector&, ParameterReport& report) const override {
    report.add(rate_, ParameterKind::kVariance, "sigma2");
  }

  void evaluate_process(const Vector&, const VectorView& earlier, const VectorView&, VectorRef values,
                        MatrixRef) const override {
    values = rate_ * (earlier.array() - origin_);
  }
  bool is_stationary() const override { return false; }
  double origin() const override { return origin_; }

  std::optional<StateSpace> state_space() const override { return StateSpace{.dynamic_state_count = 1}; }
  void compute_transitions(const Vector&, const Block& gaps, TransitionBlock& step) const override {
    step.transition.decay.setOnes();
    step.transition.noise = rate_ * gaps;
    step.derivative.decay = step.derivative.noise = Block::Zero();
  }

  double origin_, rate_;
};

}  // namespace

StructureEntry brownian() { return {.name = "brownian", .make = make_structure<Brownian>}; }

}  // namespace longcop::serial
