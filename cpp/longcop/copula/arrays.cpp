#include "longcop/copula/arrays.hpp"

#include "longcop/runtime/exceptions.hpp"
#include "longcop/runtime/parallel.hpp"
#include "longcop/runtime/random.hpp"

namespace longcop::copula {
namespace {

/// The number of rows per task, which is large enough to amortise starting a thread.
constexpr Index kRowsPerChunk = 512 * kBlockSize;

void check_length(const VectorView& values, Index row_count) {
  if (values.size() != row_count && values.size() != 1) {
    throw DataError(format_message("An argument has length ", values.size(), "; expected 1 or ", row_count, "."));
  }
}

template <class Body>
void for_each_block_in_chunk(const Copula& copula, const VectorView& theta, Index chunk, Index row_count,
                             const Body& body) {
  const Index first_row = chunk * kRowsPerChunk;
  Copula::Theta prepared_theta = copula.prepare_theta(load_block(theta, first_row));
  for (Index start_index = first_row; start_index < std::min(row_count, first_row + kRowsPerChunk);
       start_index += kBlockSize) {
    if (start_index > first_row && theta.size() > 1)
      prepared_theta = copula.prepare_theta(load_block(theta, start_index));
    body(start_index, prepared_theta);
  }
}

Block apply_function(const Copula& copula, Function function, const Probability& u, const Probability& v,
                     const Copula::Theta& theta) {
  switch (function) {
    case Function::kLogDensity:
      return copula.log_density(u, v, theta);
    case Function::kDensity:
      return vexp(copula.log_density(u, v, theta));
    case Function::kCdf:
      return copula.cdf(u, v, theta);
    case Function::kHfunc:
      return copula.hfunc(u, v, theta).value();
    case Function::kHinv:
      return copula.hinv(u, v, theta).value();
  }
  return Block::Constant(kNaN);
}

}  // namespace

void check_probabilities(const Block& values, Scale scale, const char* name, Index first_row) {
  const auto is_valid = [&](double x) {
    // The conditions are combined as integers, because short-circuit evaluation would prevent vectorisation.
    if (scale == Scale::kUniform) return Index{x >= 0} * Index{x <= 1};
    return Index{std::abs(x) <= kMaxNormalScore} + Index{std::abs(x) == kInfinity};
  };
  Index valid_count = 0;
  for (Index i = 0; i < kBlockSize; ++i) valid_count += is_valid(values[i]);
  if (valid_count == kBlockSize) return;
  Index i = 0;
  while (is_valid(values[i])) ++i;
  throw DataError(
      format_message(name, scale == Scale::kUniform ? " must lie in [0, 1]" : " must be a normal score within 1e8 of 0",
                     ", but element ", first_row + i, " is ", values[i], "."));
}

void evaluate(const Copula& copula, Function function, const VectorView& theta, const VectorView& u,
              const VectorView& v, Scale scale, int threads, VectorRef out) {
  for (const VectorView* values : {&theta, &u, &v}) check_length(*values, out.size());
  for (double value : theta) copula.check_theta(value);
  const bool uses_scores = scale == Scale::kScore;
  const char* second_name = uses_scores ? "z2" : function == Function::kHinv ? "p" : "v";
  parallel_for(ceil_divide(out.size(), kRowsPerChunk), threads, [&](Index chunk) {
    for_each_block_in_chunk(
        copula, theta, chunk, out.size(), [&](Index start_index, const Copula::Theta& prepared_theta) {
          const auto load_probabilities = [&](const VectorView& values, const char* name) {
            const Block block = load_block(values, start_index);
            check_probabilities(block, scale, name, start_index);
            return Probability::from(block, scale);
          };
          const Probability u_block = load_probabilities(u, uses_scores ? "z1" : "u"),
                            v_block = load_probabilities(v, second_name);
          store_block(apply_function(copula, function, u_block, v_block, prepared_theta), out, start_index);
        });
  });
}

void sample(const Copula& copula, const VectorView& theta, std::uint64_t seed, int threads, VectorRef u, VectorRef v) {
  check_length(theta, u.size());
  for (double value : theta) copula.check_theta(value);
  parallel_for_streams(ceil_divide(u.size(), kRowsPerChunk), seed, threads, [&] {
    return [&](Index chunk, Rng& rng) {
      for_each_block_in_chunk(
          copula, theta, chunk, u.size(), [&](Index start_index, const Copula::Theta& prepared_theta) {
            Block u_block, p_block;
            fill_uniform(rng, as_span(u_block));
            fill_uniform(rng, as_span(p_block));
            store_block(u_block, u, start_index);
            store_block(
                copula.hinv(Probability::from_value(u_block), Probability::from_value(p_block), prepared_theta).value(),
                v, start_index);
          });
    };
  });
}

}  // namespace longcop::copula
