#include "longcop/covariance/evaluators/pattern.hpp"

#include <cmath>

#include "longcop/covariance/assembler.hpp"
#include "longcop/math/linalg.hpp"
#include "longcop/math/padded.hpp"

namespace longcop::covariance {
namespace {

constexpr Index count_triangle_entries(Index dimension) { return dimension * (dimension + 1) / 2; }

/// Packs the lower triangle of `symmetric` by columns, doubling the off-diagonal entries. Its dot product with another
/// packed triangle is then the trace of the product of the two symmetric matrices.
void pack_doubled(const Matrix& symmetric, double* packed_triangle) {
  for (Index j = 0; j < symmetric.cols(); ++j) {
    *packed_triangle++ = symmetric(j, j);
    for (Index i = j + 1; i < symmetric.cols(); ++i) *packed_triangle++ = 2 * symmetric(i, j);
  }
}

void unpack_symmetric(const double* packed_triangle, MatrixRef symmetric) {
  for (Index j = 0; j < symmetric.cols(); ++j) {
    for (Index i = j; i < symmetric.cols(); ++i) symmetric(i, j) = symmetric(j, i) = *packed_triangle++;
  }
}

/// Returns a zeroed `row_count` by `column_count` view of `storage`, which is enlarged if necessary and never shrunk.
Eigen::Map<Matrix> make_zero_view(Vector& storage, Index row_count, Index column_count) {
  if (storage.size() < row_count * column_count) storage.resize(row_count * column_count);
  Eigen::Map<Matrix> view(storage.data(), row_count, column_count);
  view.setZero();
  return view;
}

class PatternEvaluator final : public LikelihoodEvaluator {
 public:
  PatternEvaluator(const CovarianceModel& model, const std::vector<Pattern>& patterns, Index column_count)
      : model_(model), column_count_(column_count), assembler_(model) {
    for (const Pattern pattern : patterns) {
      PatternData& pattern_data = patterns_.emplace_back();
      pattern_data.subjects = pattern;
      pattern_data.layout = assembler_.add_series(pattern.front());
      pattern_data.uses_moments = should_use_moments(model, pattern, column_count);
    }
  }

  void load(const WeightedColumns& sample) override {
    for (PatternData& pattern_data : patterns_) {
      selected_subjects_.clear();
      pattern_data.weight = 0;
      for (Index subject : pattern_data.subjects) {
        pattern_data.weight += sample.weight(subject);
        if (sample.weight(subject) > 0) selected_subjects_.push_back(subject);
      }
      if (pattern_data.uses_moments) {
        compute_moments(pattern_data, sample);
      } else {
        const Index padded_row_count = pad_to_lanes(pattern_data.layout.visit_count());
        pattern_data.values.setZero(padded_row_count * std::ssize(selected_subjects_), column_count_);
        gather_subjects(selected_subjects_, sample, padded_row_count, 1, pattern_data.values);
      }
    }
  }

  bool add_cross_products(const Components& components, CrossProducts& sums) override {
    const Index column_count = column_count_;
    assembler_.evaluate(components);
    packed_columns_.setZero(count_triangle_entries(column_count));
    cross_products_.setZero(column_count, column_count);
    for (PatternData& pattern_data : patterns_) {
      if (pattern_data.weight == 0) continue;
      const Index visit_count = pattern_data.layout.visit_count();
      assembler_.assemble(pattern_data.layout, components, pattern_data.inverse);
      const double log_determinant = invert_padded(pattern_data.inverse);
      if (!std::isfinite(log_determinant)) return false;
      sums.log_determinant += pattern_data.weight * log_determinant;
      if (pattern_data.uses_moments) {
        auto packed_triangle = make_zero_view(packed_visits_, count_triangle_entries(visit_count), 1);
        pack_doubled(pattern_data.inverse, packed_triangle.data());
        packed_columns_.noalias() += pattern_data.values.transpose() * packed_triangle.col(0);
      } else {
        auto solved_rows = make_zero_view(rows_, pattern_data.values.rows(), column_count);
        add_padded_product(pattern_data.inverse, reshape_by_visit(pattern_data.values, visit_count),
                           reshape_by_visit(solved_rows, visit_count));
        cross_products_.noalias() += pattern_data.values.transpose() * solved_rows;
      }
    }
    sums.cross_products += cross_products_;
    unpack_symmetric(packed_columns_.data(), cross_products_);
    sums.cross_products += cross_products_;
    return true;
  }

  void add_gradient(const Components& components, const Matrix& contrasts, Components& gradient) override {
    cross_products_.noalias() = contrasts * contrasts.transpose();
    pack_doubled(cross_products_, packed_columns_.data());
    for (PatternData& pattern_data : patterns_) {
      if (pattern_data.weight == 0) continue;
      const Index visit_count = pattern_data.layout.visit_count();
      auto derivatives = make_zero_view(derivatives_, pad_to_lanes(visit_count), visit_count),
           partial_product = make_zero_view(partial_product_, pad_to_lanes(visit_count), visit_count);
      // The gradient with respect to V is weight V^-1 - V^-1 S V^-1, where S is the sum of W C C' W' over the subjects.
      // `derivatives` is first set to -S.
      if (pattern_data.uses_moments) {
        auto packed_triangle = make_zero_view(packed_visits_, count_triangle_entries(visit_count), 1);
        packed_triangle.col(0).noalias() -= pattern_data.values * packed_columns_;
        unpack_symmetric(packed_triangle.data(), derivatives);
      } else {
        auto combined_rows = make_zero_view(rows_, pattern_data.values.rows(), contrasts.cols());
        add_padded_product(pattern_data.values, contrasts, combined_rows);
        derivatives.noalias() -= reshape_by_visit(combined_rows, visit_count) *
                                 reshape_by_visit(combined_rows, visit_count).topRows(visit_count).transpose();
      }
      add_padded_product(derivatives, pattern_data.inverse, partial_product);
      derivatives = pattern_data.weight * pattern_data.inverse;
      add_padded_product(pattern_data.inverse, partial_product, derivatives);
      assembler_.add_gradient(pattern_data.layout, components, derivatives, gradient);
    }
    assembler_.finish_gradient(gradient);
  }

  void whiten(const Components& components, MatrixRef columns, VectorRef log_determinants) override {
    assembler_.evaluate(components);
    for (const PatternData& pattern_data : patterns_) {
      if (pattern_data.weight == 0) continue;
      const Index visit_count = pattern_data.layout.visit_count();
      assembler_.assemble(pattern_data.layout, components, whitening_);
      compute_cholesky_in_place(whitening_.topRows(visit_count));
      const double log_determinant = 2 * whitening_.diagonal().array().log().sum();
      invert_lower_in_place(whitening_.topRows(visit_count));
      for (Index subject : pattern_data.subjects) {
        log_determinants[subject] = log_determinant;
        auto subject_rows = columns.middleRows(model_.first_row(subject), visit_count);
        for (auto values : subject_rows.colwise()) multiply_lower(whitening_, values.data());
      }
    }
  }

 private:
  struct PatternData {
    Pattern subjects;
    CovarianceAssembler::Layout layout;
    bool uses_moments;
    double weight = 1;
    /// If `uses_moments`, the symmetrised sum of W(a, c) W(b, d), with a row for each pair of visits a <= b and a
    /// column for each pair of columns c <= d. Otherwise, the subjects' padded W, stacked vertically.
    Matrix values;
    Matrix inverse;
  };

  template <class Stacked>
  static Eigen::Map<Matrix> reshape_by_visit(Stacked& rows, Index visit_count) {
    return {rows.data(), pad_to_lanes(visit_count), rows.size() / pad_to_lanes(visit_count)};
  }

  /// Writes each subject's W, times the square root of its weight, to `rows`. Visit t of subject i is stored in row i *
  /// `subject_stride` + t * `visit_stride`.
  void gather_subjects(Pattern subjects, const WeightedColumns& sample, Index subject_stride, Index visit_stride,
                       MatrixRef rows) const {
    const Index visit_count = subjects.empty() ? 0 : model_.visit_count(subjects.front()), column_count = column_count_;

    // Processing `kLanes` subjects at a time lets their scattered rows be fetched concurrently.
    for (Index lane_start = 0; lane_start < std::ssize(subjects); lane_start += kLanes) {
      const Index subject_count = std::min(kLanes, std::ssize(subjects) - lane_start);
      Index first_rows[kLanes] = {};
      Lane sqrt_weights = Lane::Zero();
      for (Index i = 0; i < subject_count; ++i) {
        first_rows[i] = model_.first_row(subjects[lane_start + i]);
        sqrt_weights[i] = sample.weight(subjects[lane_start + i]);
      }
      sqrt_weights = sqrt_weights.sqrt();
      for (Index c = 0; c < column_count; ++c) {
        const double* column = sample.columns[c];
        for (Index t = 0; t < visit_count; ++t) {
          double* out = &rows(lane_start * subject_stride + t * visit_stride, c);
          if (subject_stride == 1) {
            for (Index i = 0; i < kLanes; ++i) out[i] = sqrt_weights[i] * column[first_rows[i] + t];
          } else {
            for (Index i = 0; i < subject_count; ++i)
              out[i * subject_stride] = sqrt_weights[i] * column[first_rows[i] + t];
          }
        }
      }
    }
    for (Index lane_start = 0; lane_start < rows.rows(); lane_start += kLanes) {
      const auto map_lane = [&](Index c) { return Eigen::Map<Lane>(&rows(lane_start, c)); };
      for (Index c = column_count - 1; c >= 0; --c) {
        Lane sum = Lane::Zero();
        for (Index j = 0; j <= c; ++j) sum += map_lane(j) * sample.basis(j, c);
        map_lane(c) = sum;
      }
    }
  }

  void compute_moments(PatternData& pattern_data, const WeightedColumns& sample) {
    constexpr Index kChunkSize = 256;
    const Index visit_count = pattern_data.layout.visit_count(), column_count = column_count_;
    auto gram = make_zero_view(gram_, visit_count * column_count, visit_count * column_count);
    for (Index chunk_start = 0; chunk_start < std::ssize(selected_subjects_); chunk_start += kChunkSize) {
      const Index subject_count = std::min(kChunkSize, std::ssize(selected_subjects_) - chunk_start);
      auto rows = make_zero_view(rows_, pad_to_lanes(subject_count) * visit_count, column_count);
      gather_subjects(Pattern(selected_subjects_).subspan(chunk_start, subject_count), sample, 1,
                      pad_to_lanes(subject_count), rows);
      add_gram(Eigen::Map<Matrix>(rows.data(), pad_to_lanes(subject_count), visit_count * column_count), gram);
    }
    pattern_data.values.resize(count_triangle_entries(visit_count), count_triangle_entries(column_count));
    double* value = pattern_data.values.data();
    for (Index c = 0; c < column_count; ++c) {
      for (Index d = c; d < column_count; ++d) {
        const auto block = gram.block(d * visit_count, c * visit_count, visit_count, visit_count);
        for (Index a = 0; a < visit_count; ++a) {
          for (Index b = a; b < visit_count; ++b) *value++ = c == d ? block(b, a) : (block(b, a) + block(a, b)) / 2;
        }
      }
    }
  }

  const CovarianceModel& model_;
  Index column_count_;
  CovarianceAssembler assembler_;
  std::vector<PatternData> patterns_;
  std::vector<Index> selected_subjects_;
  Vector partial_product_, derivatives_, gram_, rows_, packed_visits_, packed_columns_;
  Matrix cross_products_, whitening_;
};

}  // namespace

bool should_use_moments(const CovarianceModel& model, Pattern pattern, Index column_count) {
  const Index visit_count = model.visit_count(pattern.front());
  // The moments may use at most twice as much memory as the rows, and their Gram matrix has order `visit_count *
  // column_count`.
  return visit_count * column_count <= 2000 &&
         count_triangle_entries(visit_count) * count_triangle_entries(column_count) <=
             2 * std::ssize(pattern) * visit_count * column_count;
}

std::unique_ptr<LikelihoodEvaluator> make_pattern_evaluator(const CovarianceModel& model,
                                                            const std::vector<Pattern>& patterns, Index column_count) {
  return std::make_unique<PatternEvaluator>(model, patterns, column_count);
}

}  // namespace longcop::covariance
