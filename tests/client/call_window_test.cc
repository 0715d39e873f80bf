#include "client/library/internal/call_window.h"

#include <gtest/gtest.h>

namespace levee::client {
namespace {

// Keeps the window full, against a server that is `way_ms` away and answers one call each millisecond.
size_t SettledSize(CallWindow& window, size_t way_ms) {
  for (int answer = 0; answer < 200; ++answer) {
    window.Learn(std::chrono::milliseconds(std::max(way_ms, window.size())), window.size());
  }
  return window.size();
}

CallWindow WindowAfterOneCall(int way_ms) {
  CallWindow window(8);
  window.Learn(std::chrono::milliseconds(way_ms), 1);
  return window;
}

TEST(CallWindow, AddsOnlyTheCallsThatFillTheWay) {
  for (const int way_ms : {1, 5, 20}) {
    CallWindow window = WindowAfterOneCall(way_ms);
    EXPECT_EQ(SettledSize(window, way_ms), 8U + way_ms);
  }
}

TEST(CallWindow, IsBounded) {
  CallWindow window = WindowAfterOneCall(1000);
  EXPECT_EQ(SettledSize(window, 1000), 32U);
  EXPECT_EQ(CallWindow(128).most(), 160U);
}

TEST(CallWindow, ShrinksToItsLeastWhenAnswersWait) {
  CallWindow window = WindowAfterOneCall(20);
  SettledSize(window, 20);
  EXPECT_EQ(SettledSize(window, 5000), 8U);
}

}  // namespace
}  // namespace levee::client
