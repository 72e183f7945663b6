#include "longcop/covariance/serial/structure.hpp"

namespace longcop::serial {
namespace {

class Independent final : public Structure {
  Box compute_bounds() const override { return {}; }
  std::vector<Vector> list_starts() const override { return {Vector()}; }
  void report(const Vector&, ParameterReport&) const override {}

  void evaluate_process(const Vector&, const VectorView&, const VectorView&, VectorRef values,
                        MatrixRef) const override {
    values.setZero();
  }
  double compute_white_variance(const Vector&, VectorRef) const override { return 1; }

  std::optional<StateSpace> state_space() const override { return StateSpace{}; }
};

}  // namespace

StructureEntry independent() {
  return {.name = "independent", .make = make_structure<Independent>, .uses_time = false};
}

}  // namespace longcop::serial
