#pragma once

#include <stddef.h>

/// The kernels of the loaded core, for the Cython module, which is built once for all instruction sets.
/// None needs the GIL. Each returns 0 or an error code, after which `message` returns the error's text on that thread.
typedef struct {
  int (*copula)(int function, const char* family, int rotation, double df, double theta, ptrdiff_t n, const double* u,
                const double* v, double* out);
  int (*debye)(int order, double x, double* out);
  int (*covariance)(const char* structure, double parameter, ptrdiff_t n, const double* s, const double* t,
                    double* out);
  int (*kernel)(const char* name, int as_covariogram, double x, double* out);
  const char* (*message)(void);
} LongcopKernels;

enum { LONGCOP_DATA_ERROR = 1, LONGCOP_MODEL_ERROR, LONGCOP_NO_MEMORY };
