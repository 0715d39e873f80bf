// The table of all kinds of error.

#include <gtest/gtest.h>
#include <algorithm>
#include "kernels/errors/error_record.h"

namespace levee::testing {
namespace {

TEST(ErrorTable, HasEachNumberAndNameOnce) {
  for (const ErrorInfo& info : ErrorTable()) {
    EXPECT_EQ(FindError(info.kind), &info);
    EXPECT_EQ(FindError(info.name), &info);
    EXPECT_LT(static_cast<int>(info.kind), kErrorKindLimit);
  }
}

// The codes of the stages follow from this order.
TEST(ErrorTable, IsSortedByNumber) { EXPECT_TRUE(std::ranges::is_sorted(ErrorTable(), {}, &ErrorInfo::kind)); }

}  // namespace
}  // namespace levee::testing
