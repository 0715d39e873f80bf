#pragma once

#include "kernels/matrix_element/plan/program.h"

namespace levee::matrix_element {

// Writes out the recursion for an allowed shape.
Program PlanRecursion(const Shape& shape);

}  // namespace levee::matrix_element
