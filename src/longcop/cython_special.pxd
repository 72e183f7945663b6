# longcop's kernels for Cython. None needs the GIL, which is acquired only to raise DataError or ModelError.
# docs/embedding.md describes them.

cdef enum Function:
    LOGPDF, LOGPDF_SCORES, CDF, HFUNC, HINV

cpdef double copula_logpdf(
    const char* family, double u, double v, double theta, int rotation=*, double df=*) except? -1 nogil
cpdef double copula_logpdf_scores(
    const char* family, double z1, double z2, double theta, int rotation=*, double df=*) except? -1 nogil
cpdef double copula_cdf(
    const char* family, double u, double v, double theta, int rotation=*, double df=*) except? -1 nogil
cpdef double copula_hfunc(
    const char* family, double u, double v, double theta, int rotation=*, double df=*) except? -1 nogil
cpdef double copula_hinv(
    const char* family, double u, double p, double theta, int rotation=*, double df=*) except? -1 nogil
cdef int copula_many(
    Function function, const char* family, Py_ssize_t n, const double* u, const double* v, double* out,
    double theta, int rotation=*, double df=*) except -1 nogil

cpdef double debye(int order, double x) except? -1 nogil

cpdef double covariance(const char* structure, double s, double t, double parameter=*) except? -1 nogil
cdef int covariance_many(
    const char* structure, Py_ssize_t n, const double* s, const double* t, double* out,
    double parameter=*) except -1 nogil

cpdef double kernel(const char* name, double s) except? -1 nogil
cpdef double covariogram(const char* name, double distance) except? -1 nogil
