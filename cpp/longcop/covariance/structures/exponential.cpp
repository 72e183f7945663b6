#include "longcop/covariance/structures/ranged.hpp"

namespace longcop::serial {
namespace {

/// The correlation exp(-lag / range).
class Exponential final : public RangeStructure<DecayingStructure> {
 public:
  using RangeStructure::RangeStructure;

 private:
  Correlation compute_correlation(double phi, const Block& lags) const override {
    const Block exponent = (lags * to_inverse_range(phi)).min(kNegligibleExponent);
    const Block value = (-exponent).exp();
    return {value, value * exponent, exponent};
  }
};

}  // namespace

StructureEntry exponential() { return {.name = "exponential", .make = make_structure<Exponential>}; }

}  // namespace longcop::serial
