#include "longcop/covariance/transitions.hpp"

namespace longcop::covariance {

TransitionSequence::TransitionSequence(const serial::Structure& structure, const Vector& phi, const VectorView& times)
    : space_(*structure.state_space()),
      transitions_(space_.dynamic_state_count ? times.size() : 0),
      basis_(times.size(), space_.basis_count) {
  std::vector<Block> basis_values(space_.basis_count);
  for (Index block_start = 0; space_.basis_count && block_start < times.size(); block_start += kBlockSize) {
    structure.evaluate_basis(phi, load_block(times, block_start), basis_values, {});
    for (Index r = 0; r < space_.basis_count; ++r) store_block(basis_values[r], basis_.col(r), block_start);
  }
  for (Index block_start = 0; space_.dynamic_state_count && block_start < times.size(); block_start += kBlockSize) {
    const Index block_length = std::min(kBlockSize, times.size() - block_start);
    Block gaps = Block::Zero();
    for (Index i = 0; i < block_length; ++i)
      gaps[i] = times[block_start + i] - (block_start + i > 0 ? times[block_start + i - 1] : structure.origin());
    serial::TransitionBlock step;
    structure.compute_transitions(phi, gaps, step);
    for (Index i = 0; i < block_length; ++i) {
      transitions_[block_start + i] = kalman::select_fields<double>(space_.dynamic_state_count, step.transition,
                                                                    [&](const Block& block) { return block[i]; });
    }
  }
}

Matrix TransitionSequence::make_initial_covariance(const Matrix& g) const {
  Matrix cov = Matrix::Zero(size() + g.rows(), size() + g.rows());
  for (Index i = 0; i < size(); ++i) cov(i, i) = kalman::get_initial_variance(dynamic_state_count(), i);
  cov.bottomRightCorner(g.rows(), g.rows()) = g;
  return cov;
}

}  // namespace longcop::covariance
