// Run by the build: writes the plans of the specialised kernels as calls with constants, to the file that it is given.
#include <cstdio>
#include <span>

#include "kernels/matrix_element/plan/planner.h"

namespace levee::matrix_element {
namespace {

void WriteMethod(std::FILE* out, const char* name, std::span<const Step> steps) {
  std::fprintf(out, "  template <class Machine>\n  LEVEE_HD static void %s(Machine& machine) {\n", name);
  for (const Step& step : steps) {
    std::fprintf(out, "    machine.Do(Known<Op{%d}>(), %d, %d, %d, %d, %.9g);\n", static_cast<int>(step.op), step.a,
                 step.b, step.c, step.d, step.weight);
  }
  std::fputs("  }\n", out);
}

void WriteSteps(std::FILE* out, const char* name, const Shape& shape) {
  const auto [plan, steps] = PlanRecursion(shape);
  std::fprintf(out,
               "struct %sSteps {\n"
               "  static constexpr int kShape = %d, kLegs = %d, kFixedSlots = %d, kWorkSlots = %d;\n"
               "  LEVEE_HD static constexpr int states() { return %d; }\n",
               name, shape.index(), shape.particles(), plan.fixed_slots, plan.work_slots, plan.states);
  WriteMethod(out, "ForPoint", std::span(steps).first(plan.point_steps));
  WriteMethod(out, "ForState", std::span(steps).subspan(plan.point_steps));
  std::fputs("};\n", out);
}

int Run(const char* path) {
  std::FILE* out = std::fopen(path, "w");
  if (out == nullptr) {
    std::perror(path);
    return 1;
  }
  std::fputs("// Written by levee-write-steps.\nnamespace levee::matrix_element {\n", out);
  WriteSteps(out, "TopsTwoGluons", {.top = true, .gluons = 2});
  WriteSteps(out, "TopsThreeGluons", {.top = true, .gluons = 3});
  WriteSteps(out, "TopsFourGluons", {.top = true, .gluons = 4});
  WriteSteps(out, "TopsWGluon", {.top = true, .light = true, .w = true, .gluons = 1});
  std::fputs("}\n", out);
  return std::fclose(out) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace levee::matrix_element

int main(int argc, char** argv) { return argc == 2 ? levee::matrix_element::Run(argv[1]) : 2; }
