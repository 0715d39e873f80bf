// Owns the pinned memory that events and answers lie in. Workers map its blocks one after the other, so that one offset
// names a place in any of them. Only this class knows their order.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>
#include "server/config/config.h"
#include "server/memory/answer_pool.h"
#include "server/memory/region_pool.h"

namespace levee::server {

class SharedPools {
 public:
  explicit SharedPools(const Config& config)
      : input_("levee-input", FromMib(config.input_pool_mib)),
        regions_(config.region_count(), FromMib(config.region_mib), input_.bytes().size()),
        answers_(std::make_shared<AnswerPool>(FromMib(config.pinned_answers_mib), regions_.end_offset())) {}

  // The input pool starts at offset 0.
  std::span<std::byte> input() const { return input_.bytes(); }
  RegionPool& regions() { return regions_; }
  AnswerPool& answers() { return *answers_; }

  // Returns all blocks, in the order of their offsets.
  std::vector<const SharedMemory*> blocks() const {
    std::vector<const SharedMemory*> all{&input_};
    for (const SharedMemory& region : regions_.memory()) all.push_back(&region);
    all.push_back(&answers_->memory());
    return all;
  }

 private:
  SharedMemory input_;
  RegionPool regions_;
  std::shared_ptr<AnswerPool> answers_;  // The pool is shared because unread answers can outlive the engine.
};

}  // namespace levee::server
