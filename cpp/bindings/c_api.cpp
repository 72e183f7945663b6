#include "c_api.h"

#include "bindings.hpp"
#include "longcop/copula/arrays.hpp"
#include "longcop/covariance/serial/kernels.hpp"
#include "longcop/covariance/serial/pointwise.hpp"
#include "longcop/math/debye.hpp"

namespace longcop::bindings {
namespace {

using copula::Function;

constexpr std::size_t kMaxCachedCopulas = 32;

thread_local std::string last_message;

/// Runs `work` for `point_count` points, and converts an exception to a status code and `last_message`.
template <class Work>
int catch_errors(ptrdiff_t point_count, const Work& work) noexcept {
  try {
    if (point_count < 0) throw DataError(format_message("n must not be negative, but is ", point_count, "."));
    work();
    return 0;
  } catch (const std::invalid_argument& error) {
    last_message = error.what();
    return dynamic_cast<const DataError*>(&error) ? LONGCOP_DATA_ERROR : LONGCOP_MODEL_ERROR;
  } catch (const std::bad_alloc&) {
    return LONGCOP_NO_MEMORY;
  }
}

/// A copula builds interpolation tables on first use, so each thread caches up to `kMaxCachedCopulas` of them.
const copula::Copula& get_cached_copula(const char* family, int rotation, std::optional<double> df) {
  thread_local std::map<std::tuple<std::string, int, std::optional<double>>, copula::Copula> cache;
  if (cache.size() > kMaxCachedCopulas) cache.clear();
  return cache.try_emplace({family, rotation, df}, family, rotation, df).first->second;
}

int evaluate_copula(int function, const char* family, int rotation, double df, double theta, ptrdiff_t point_count,
                    const double* u, const double* v, double* out) {
  // In the order of `Function` in cython_special.pxd.
  static constexpr std::pair<Function, Scale> kFunctions[] = {{Function::kLogDensity, Scale::kUniform},
                                                              {Function::kLogDensity, Scale::kScore},
                                                              {Function::kCdf, Scale::kUniform},
                                                              {Function::kHfunc, Scale::kUniform},
                                                              {Function::kHinv, Scale::kUniform}};
  return catch_errors(point_count, [&] {
    if (function < 0 || function >= std::ssize(kFunctions))
      throw ModelError(format_message("There is no such copula function: ", function, "."));
    evaluate(get_cached_copula(family, rotation, std::isnan(df) ? std::nullopt : std::optional(df)),
             kFunctions[function].first, VectorMap(&theta, 1), VectorMap(u, point_count), VectorMap(v, point_count),
             kFunctions[function].second, 1, Eigen::Map<Vector>(out, point_count));
  });
}

int evaluate_debye(int order, double x, double* out) {
  return catch_errors(1, [&] { *out = debye(order, x); });
}

int evaluate_structure_covariance(const char* name, double parameter, ptrdiff_t point_count, const double* s,
                                  const double* t, double* out) {
  return catch_errors(point_count, [&] {
    serial::evaluate_covariance(name, parameter, VectorMap(s, point_count), VectorMap(t, point_count),
                                Eigen::Map<Vector>(out, point_count));
  });
}

int evaluate_kernel(const char* name, int as_covariogram, double x, double* out) {
  return catch_errors(1, [&] {
    if (std::isnan(x)) throw DataError("The distance must not be NaN.");
    const serial::Kernel& kernel = serial::find_kernel({{"kernel", std::string(name)}});
    *out = as_covariogram ? compute_covariogram(kernel, VectorMap(&x, 1))[0]
                          : kernel.evaluate(Block::Constant(x)).value[0];
  });
}

}  // namespace

void bind_c_api(py::module_& module) {
  static const LongcopKernels kernels{evaluate_copula, evaluate_debye, evaluate_structure_covariance, evaluate_kernel,
                                      [] { return last_message.c_str(); }};
  module.attr("kernels") = py::capsule(&kernels, "LongcopKernels");
}

}  // namespace longcop::bindings
