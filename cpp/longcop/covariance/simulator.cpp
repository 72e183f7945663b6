#include "longcop/covariance/simulator.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/covariance/assembler.hpp"
#include "longcop/math/linalg.hpp"
#include "longcop/runtime/exceptions.hpp"
#include "longcop/runtime/interrupt.hpp"

namespace longcop::covariance {
namespace {

void check_root_size(const CovarianceModel& model) {
  constexpr double kMaxEntries = 2e8;
  double entry_count = 0;
  for (Index i = 0; i < model.pattern_count(); ++i)
    entry_count += std::pow(model.visit_count(model.pattern(i).front()), 2);
  if (model.data().schedule.compute_max_visit_count() <= kMaxDenseVisits && entry_count <= kMaxEntries) return;
  throw DataError(format_message("Simulating two outcomes needs a matrix per visit schedule, and is limited to ",
                                 kMaxDenseVisits, " visits per subject and ", kMaxEntries,
                                 " entries in all. Use the subject bootstrap."));
}

}  // namespace

Simulator::Simulator(const CovarianceModel& model, const Parameters& parameters, Vector means)
    : model_(model), residual_sd_(std::sqrt(parameters.scale)), means_(std::move(means)) {
  const Components components = model.parameterization().to_components(parameters.x);
  for (Index i = 0; i < model.pattern_count(); ++i) {
    check_interrupt();
    factors_.emplace_back(model, components, model.pattern(i).front());
  }
}

Vector Simulator::to_response(Vector innovations) const {
  for (Index i = 0; i < model_.series_count(); ++i)
    factors_[model_.pattern_index(i)].apply_factor(innovations.segment(model_.first_row(i), model_.visit_count(i)));
  innovations = means_ + residual_sd_ * innovations;
  return innovations;
}

Vector Simulator::draw(Rng& rng) const {
  Vector innovations(model_.row_count());
  fill_normal(rng, as_span(innovations));
  return to_response(std::move(innovations));
}

CorrelationRoots::CorrelationRoots(const CovarianceModel& model, const Parameters& parameters) : model_(model) {
  check_root_size(model);
  const Components components = model.parameterization().to_components(parameters.x);
  for (Index i = 0; i < model.pattern_count(); ++i) {
    check_interrupt();
    const Matrix matrix = assemble_dense_covariance(model, components, model.pattern(i).front());
    const Vector inverse_sds = matrix.diagonal().cwiseSqrt().cwiseInverse();
    roots_.push_back(compute_symmetric_root(inverse_sds.asDiagonal() * matrix * inverse_sds.asDiagonal()));
  }
}

Vector CorrelationRoots::correlate(const Vector& white_noise) const {
  Vector correlated_noise(white_noise.size());
  for (Index series = 0; series < model_.series_count(); ++series) {
    const Matrix& root = roots_[model_.pattern_index(series)];
    const Index first_row = model_.first_row(series);
    for (Index t = 0; t < root.cols(); ++t)
      correlated_noise[first_row + t] = root.col(t).dot(white_noise.segment(first_row, root.rows()));
  }
  return correlated_noise;
}

Matrix CorrelationRoots::extract_block(const IndexVector& rows) const {
  const IndexMap& offsets = schedule().offsets;
  const Index series = std::ranges::upper_bound(offsets, rows[0]) - offsets.begin() - 1;
  const IndexVector positions = rows.array() - offsets[series];
  if (!is_in_range(positions, model_.visit_count(series)))
    throw DataError(format_message("The margins assign a pair to different subjects: rows must all belong to series ",
                                   series, "."));
  return roots_[model_.pattern_index(series)](positions, positions);
}

}  // namespace longcop::covariance
