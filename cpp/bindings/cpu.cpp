// A separate module, built for the baseline instruction set, so that it is safe to load on any processor.
#include "longcop/runtime/cpu.hpp"

#include <pybind11/pybind11.h>

PYBIND11_MODULE(_cpu, module) { module.def("detect_instruction_set", &longcop::detect_instruction_set); }
