// A fixture whose tests run once on each back end.
#pragma once

#include <gtest/gtest.h>

#include "tests/support/runner.h"

namespace levee::testing {

class BackendTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    device_ = OpenBackend(GetParam());
    if (device_ == nullptr) GTEST_SKIP() << "no GPU";
  }

  Device& device() { return *device_; }

 private:
  std::unique_ptr<Device> device_;
};

}  // namespace levee::testing

#define LEVEE_ON_EVERY_BACKEND(Fixture)                                                       \
  INSTANTIATE_TEST_SUITE_P(On, Fixture, ::testing::ValuesIn(::levee::testing::AllBackends()), \
                           [](const auto& backend) { return backend.param; })
