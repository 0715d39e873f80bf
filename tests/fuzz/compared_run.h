// Runs a pipeline for a fuzzer, with every table.
#pragma once

#include <memory>

#include "kernels/device/host_device.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/runner.h"

namespace levee::fuzz {

class ComparedRun {
 public:
  ComparedRun(const Pipeline& pipeline, const ConditionsFiles& files)
      : ComparedRun(pipeline, pipeline.CompileConditions(files)) {}

  // On the CPU, with each buffer allocated by itself, so that ASan sees its end. With `emulate`, which is far slower,
  // the GPU's code runs too and has to agree.
  testing::EventResult operator()(const Options& options, const testing::Bytes& event, bool emulate) {
    testing::EventResult result = cpu_.Run(cpu_.NewTask(options, tables_), {&event, 1})[0];
    Require(result.errors.size() <= result.n_errors, "every error is counted");
    if (emulate) {
      Require(emulator_.Run(emulator_.NewTask(options, tables_), {&event, 1})[0] == result, "back ends agree");
    }
    return result;
  }

 private:
  ComparedRun(const Pipeline& pipeline, const CompiledConditions& conditions)
      : tables_(EveryTable(pipeline.schema())),
        cpu_(host_, pipeline, conditions),
        emulator_(*device_, pipeline, conditions) {}

  std::vector<std::string> tables_;
  HostDevice host_;
  std::unique_ptr<Device> device_ = testing::OpenBackend("emulator32");
  testing::Runner cpu_;
  testing::Runner emulator_;
};

}  // namespace levee::fuzz
