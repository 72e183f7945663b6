#pragma once

// Declares the array interface and the copula, Debye and covariance functions. The samplers, the bootstrap and
// prediction are declared in separate headers, which may change between releases.

#include "longcop/arrays/joint.hpp"
#include "longcop/arrays/median.hpp"
#include "longcop/arrays/mixed.hpp"
#include "longcop/copula/arrays.hpp"
#include "longcop/covariance/serial/pointwise.hpp"
#include "longcop/math/debye.hpp"
