#include <cmath>

#include "longcop/covariance/serial/structure.hpp"

namespace longcop::serial {
namespace {

/// A constant process of variance rho, plus white noise of variance 1 - rho. The Kalman recursions also hold for
/// negative rho. phi is the log ratio of the two distinct eigenvalues for the subject with the most visits, which maps
/// the real line onto rho's range, from -1 / (max_visit_count_ - 1) to 1.
class CompoundSymmetry final : public Structure {
 public:
  explicit CompoundSymmetry(const SeriesIndex& schedule)
      : max_visit_count_(static_cast<double>(std::max<Index>(schedule.compute_max_visit_count(), 2))) {}

 private:
  double to_rho(const Vector& phi) const { return std::expm1(phi[0]) / (std::expm1(phi[0]) + max_visit_count_); }
  double compute_one_minus_rho(const Vector& phi) const {
    return max_visit_count_ / (std::expm1(phi[0]) + max_visit_count_);
  }
  double compute_rho_derivative(const Vector& phi) const {
    return std::exp(phi[0]) * compute_one_minus_rho(phi) * compute_one_minus_rho(phi) / max_visit_count_;
  }

  Box compute_bounds() const override {
    return {Vector::Constant(1, -16), Vector::Constant(1, 22 + std::log(max_visit_count_))};
  }
  std::vector<Vector> list_starts() const override {
    return {Vector::Constant(1, std::log1p(max_visit_count_ / 2)), Vector::Constant(1, -1)};
  }
  void report(const Vector& phi, ParameterReport& report) const override {
    report.add(to_rho(phi), ParameterKind::kCorrelation, "rho");
  }
  double to_phi(double rho) const override { return std::log1p(rho * max_visit_count_ / (1 - rho)); }
  /// The prior is uniform in rho.
  Prior make_default_prior(Index) const override { return Prior::logistic(std::log(max_visit_count_ - 1), 1); }

  void evaluate_process(const Vector& phi, const VectorView&, const VectorView&, VectorRef values,
                        MatrixRef jacobian) const override {
    values.setConstant(to_rho(phi));
    jacobian.setConstant(compute_rho_derivative(phi));
  }
  double compute_white_variance(const Vector& phi, VectorRef gradient) const override {
    gradient[0] = -compute_rho_derivative(phi);
    return compute_one_minus_rho(phi);
  }

  std::optional<StateSpace> state_space() const override { return StateSpace{.dynamic_state_count = 1}; }
  void compute_transitions(const Vector& phi, const Block& gaps, TransitionBlock& step) const override {
    const Block is_first_visit = where(gaps == kInfinity, 1.0, Block::Zero());
    step.transition.decay = 1 - is_first_visit;
    step.transition.noise = to_rho(phi) * is_first_visit;
    step.derivative.decay.setZero();
    step.derivative.noise = compute_rho_derivative(phi) * is_first_visit;
  }

  double max_visit_count_;
};

}  // namespace

StructureEntry compound_symmetry() {
  return {.name = "cs", .make = make_structure<CompoundSymmetry>, .uses_time = false};
}

}  // namespace longcop::serial
