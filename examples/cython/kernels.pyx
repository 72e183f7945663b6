"""A copula's log-likelihood on a grid of thetas, and an IOU covariance matrix, without the GIL."""

import numpy as np

from longcop.cython_special cimport LOGPDF, copula_many, covariance


def log_likelihoods(bytes family, const double[::1] u, const double[::1] v, const double[::1] thetas):
    cdef const char* name = family
    cdef Py_ssize_t i, k, n = min(u.shape[0], v.shape[0])
    cdef double[::1] terms = np.empty(n), totals = np.zeros(thetas.shape[0])
    with nogil:
        for k in range(thetas.shape[0]):
            copula_many(LOGPDF, name, n, &u[0], &v[0], &terms[0], thetas[k])
            for i in range(n):
                totals[k] += terms[i]
    return np.asarray(totals)


def iou_matrix(const double[::1] times, double alpha):
    cdef Py_ssize_t i, j, n = times.shape[0]
    cdef double[:, ::1] matrix = np.empty((n, n))
    with nogil:
        for i in range(n):
            for j in range(i + 1):
                matrix[i, j] = matrix[j, i] = covariance("iou", times[i], times[j], alpha)
    return np.asarray(matrix)
