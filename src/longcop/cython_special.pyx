# The kernels themselves are in the core that longcop loaded, so this module is built once for all instruction-set
# levels.
# cython: language_level=3, c_string_encoding=ascii, embedsignature=True
"""Copula functions, Debye functions and covariance kernels at single points, for Cython code to `cimport`."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport NAN

from longcop._native import core
from longcop._base.exceptions import DataError, ModelError


cdef extern from "c_api.h":
    ctypedef struct LongcopKernels:
        int (*copula)(
            int, const char*, int, double, double, ptrdiff_t, const double*, const double*, double*) noexcept nogil
        int (*debye)(int, double, double*) noexcept nogil
        int (*covariance)(const char*, double, ptrdiff_t, const double*, const double*, double*) noexcept nogil
        int (*kernel)(const char*, int, double, double*) noexcept nogil
        const char* (*message)() noexcept nogil

    enum:
        LONGCOP_DATA_ERROR, LONGCOP_NO_MEMORY


cdef const LongcopKernels* kernels = <const LongcopKernels*> PyCapsule_GetPointer(core.kernels, b"LongcopKernels")


cdef int raise_status_error(int status) except -1 with gil:
    if status == LONGCOP_NO_MEMORY:
        raise MemoryError
    raise (DataError if status == LONGCOP_DATA_ERROR else ModelError)(kernels.message().decode("utf-8", "replace"))


cdef inline int check_status(int status) except -1 nogil:
    return raise_status_error(status) if status else 0


cdef int copula_many(
    Function function, const char* family, Py_ssize_t n, const double* u, const double* v, double* out,
    double theta, int rotation=0, double df=NAN
) except -1 nogil:
    return check_status(kernels.copula(function, family, rotation, df, theta, n, u, v, out))


cdef inline double evaluate_copula(
    Function function, const char* family, double u, double v, double theta, int rotation, double df
) except? -1 nogil:
    cdef double value
    copula_many(function, family, 1, &u, &v, &value, theta, rotation, df)
    return value


cpdef double copula_logpdf(
    const char* family, double u, double v, double theta, int rotation=0, double df=NAN
) except? -1 nogil:
    """Evaluate a copula's log-density.

    Parameters
    ----------
    family : {"gaussian", "t", "clayton", "frank", "gumbel", "joe"}
        The copula family; see `longcop.copulas`.
    u, v : float
        Coordinates in [0, 1].
    theta : float
        The dependence parameter.
    rotation : {0, 90, 180, 270}, default 0
        The rotation in degrees, for the Clayton, Gumbel and Joe families.
    df : float, default NaN
        The degrees of freedom, for the family `"t"` only.

    Returns
    -------
    float
        The log-density.
    """
    return evaluate_copula(LOGPDF, family, u, v, theta, rotation, df)


cpdef double copula_logpdf_scores(
    const char* family, double z1, double z2, double theta, int rotation=0, double df=NAN
) except? -1 nogil:
    """Evaluate a copula's log-density at `u = Phi(z1)` and `v = Phi(z2)`.

    Parameters
    ----------
    family : str
        See `copula_logpdf`.
    z1, z2 : float
        The normal scores.
    theta, rotation, df
        See `copula_logpdf`.

    Returns
    -------
    float
        The log-density.
    """
    return evaluate_copula(LOGPDF_SCORES, family, z1, z2, theta, rotation, df)


cpdef double copula_cdf(
    const char* family, double u, double v, double theta, int rotation=0, double df=NAN
) except? -1 nogil:
    """Evaluate a copula's distribution function.

    Parameters
    ----------
    family : str
        See `copula_logpdf`.
    u, v : float
        Coordinates in [0, 1].
    theta, rotation, df
        See `copula_logpdf`.

    Returns
    -------
    float
        `P(U <= u, V <= v)`.
    """
    return evaluate_copula(CDF, family, u, v, theta, rotation, df)


cpdef double copula_hfunc(
    const char* family, double u, double v, double theta, int rotation=0, double df=NAN
) except? -1 nogil:
    """Evaluate a copula's conditional distribution function.

    Parameters
    ----------
    family : str
        See `copula_logpdf`.
    u, v : float
        Coordinates in [0, 1].
    theta, rotation, df
        See `copula_logpdf`.

    Returns
    -------
    float
        `P(V <= v | U = u)`.
    """
    return evaluate_copula(HFUNC, family, u, v, theta, rotation, df)


cpdef double copula_hinv(
    const char* family, double u, double p, double theta, int rotation=0, double df=NAN
) except? -1 nogil:
    """Evaluate a copula's conditional quantile function.

    Parameters
    ----------
    family : str
        See `copula_logpdf`.
    u, p : float
        The conditioning coordinate and the conditional probability, both in [0, 1].
    theta, rotation, df
        See `copula_logpdf`.

    Returns
    -------
    float
        The `v` at which `copula_hfunc` equals `p`.
    """
    return evaluate_copula(HINV, family, u, p, theta, rotation, df)


cpdef double debye(int order, double x) except? -1 nogil:
    """Evaluate the Debye function; see `longcop.special.debye`.

    Parameters
    ----------
    order : int
        The order, from 1 to 20.
    x : float
        The argument.

    Returns
    -------
    float
        The function's value.
    """
    cdef double value
    check_status(kernels.debye(order, x, &value))
    return value


cdef int covariance_many(
    const char* structure, Py_ssize_t n, const double* s, const double* t, double* out, double parameter=NAN
) except -1 nogil:
    return check_status(kernels.covariance(structure, parameter, n, s, t, out))


cpdef double covariance(const char* structure, double s, double t, double parameter=NAN) except? -1 nogil:
    """Evaluate a structure's covariance function, with `sigma2` 1 and origin 0.

    Parameters
    ----------
    structure : {"ar1", "exponential", "matern32", "brownian", "iou"}
        The structure; see `longcop.serial`.
    s, t : float
        The two times.
    parameter : float, default NaN
        The structure's `rho`, `range` or `alpha`. Brownian motion has none.

    Returns
    -------
    float
        The covariance.
    """
    cdef double value
    covariance_many(structure, 1, &s, &t, &value, parameter)
    return value


cpdef double kernel(const char* name, double s) except? -1 nogil:
    """Evaluate a convolution kernel.

    Parameters
    ----------
    name : str
        The kernel's name; see `longcop.serial.Convolution`.
    s : float
        The time minus the knot position, in kernel widths.

    Returns
    -------
    float
        The kernel's value.
    """
    cdef double value
    check_status(kernels.kernel(name, False, s, &value))
    return value


cpdef double covariogram(const char* name, double distance) except? -1 nogil:
    """Evaluate a convolution's correlation function in the limit of dense knots.

    Parameters
    ----------
    name : str
        The kernel's name; see `longcop.serial.Convolution`.
    distance : float
        The lag, in kernel widths.

    Returns
    -------
    float
        The correlation.
    """
    cdef double value
    check_status(kernels.kernel(name, True, distance, &value))
    return value
