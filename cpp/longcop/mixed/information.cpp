#include "longcop/mixed/information.hpp"

#include <cmath>

#include "longcop/covariance/assembler.hpp"
#include "longcop/math/padded.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop::mixed {

bool has_expected_hessian(const CovarianceModel& model) {
  const Parameterization& parameterization = model.parameterization();
  return parameterization.size() >= 8 && parameterization.size() == parameterization.serial_parameter_count();
}

// V is linear in the process covariances of the distinct pairs of times. With respect to those, tr(V^-1 dV V^-1 dV) is
// a sum of products of two entries of V^-1.
Matrix compute_expected_hessian(const CovarianceModel& model, const Vector& x) {
  covariance::CovarianceAssembler assembler(model);
  std::vector<covariance::CovarianceAssembler::Layout> layouts;
  for (Index i = 0; i < model.pattern_count(); ++i) layouts.push_back(assembler.add_series(model.pattern(i).front()));
  const Components components = model.parameterization().to_components(x);
  assembler.evaluate(components);

  const Index pair_count = assembler.jacobian().rows();
  Matrix pair_information = Matrix::Zero(pair_count, pair_count), inverse;
  Vector scale_cross_information = Vector::Zero(pair_count);
  for (Index i = 0; i < model.pattern_count(); ++i) {
    check_interrupt();
    const covariance::CovarianceAssembler::Layout& layout = layouts[i];
    assembler.assemble(layout, components, inverse);
    if (std::isnan(invert_padded(inverse))) return {};
    const Index visit_count = layout.visit_count();
    for (Index a = 0; a < visit_count; ++a) {
      for (Index b = a; b < visit_count; ++b) {
        const double weight = static_cast<double>(model.pattern(i).size()) * (a == b ? 1 : 2);
        scale_cross_information[layout.pair_indices(b, a)] += weight * inverse(b, a);
        auto column = pair_information.col(layout.pair_indices(b, a));
        for (Index c = 0; c < visit_count; ++c) {
          const double weighted_ca = weight * inverse(c, a), weighted_cb = weight * inverse(c, b);
          column[layout.pair_indices(c, c)] += weighted_ca * inverse(c, b);
          for (Index d = c + 1; d < visit_count; ++d)
            column[layout.pair_indices(d, c)] += weighted_ca * inverse(d, b) + weighted_cb * inverse(d, a);
        }
      }
    }
  }
  pair_information.noalias() -=
      (scale_cross_information / static_cast<double>(model.row_count())) * scale_cross_information.transpose();
  const Matrix partial_product = pair_information * assembler.jacobian();
  return assembler.jacobian().transpose() * partial_product;
}

}  // namespace longcop::mixed
