#include "kernels/matrix_element/planner_thread.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <list>
#include <optional>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include "common/mutex.h"

namespace levee::matrix_element {
namespace {

// Further orders are ignored until one of these is done. Their batches repeat them.
constexpr size_t kMaxPlanningOrders = 8;
constexpr std::chrono::seconds kOrderLifetime{1};

class PlannerThread {
 public:
  PlannerThread() {
    std::thread([this] { Run(); }).detach();
  }

  void Add(std::shared_ptr<const TaskModel> model, std::vector<EventKey> keys, Backend backend) {
    const MutexLock lock(mutex_);
    auto order = std::ranges::find_if(orders_, [&](const Order& other) {
      return other.model == model && other.keys == keys && other.backend == backend;
    });
    if (order == orders_.end()) {
      if (orders_.size() == kMaxPlanningOrders) return;
      order = orders_.insert(order, {std::move(model), std::move(keys), backend});
    }
    order->wanted_until = std::chrono::steady_clock::now() + kOrderLifetime;
    added_.notify_all();
  }

 private:
  struct Order {
    std::shared_ptr<const TaskModel> model;
    std::vector<EventKey> keys;
    Backend backend;
    size_t planned = 0;
    std::chrono::steady_clock::time_point wanted_until;
  };

  // Only this thread removes orders, and the fields that it reads without the lock never change.
  [[noreturn]] void Run() {
    while (true) {
      Order* order = nullptr;
      {
        const MutexLock lock(mutex_);
        while (orders_.empty()) added_.wait(mutex_);
        order = &orders_.front();
      }
      PlanNext(*order);
      const MutexLock lock(mutex_);
      if (++order->planned >= order->keys.size() || std::chrono::steady_clock::now() > order->wanted_until) {
        orders_.pop_front();
      } else {
        orders_.splice(orders_.end(), orders_, orders_.begin());
      }
    }
  }

  static void PlanNext(const Order& order) try {
    const TaskModel& model = *order.model;
    const std::optional<EventProcess>& of_task = model.process();
    const EventProcess process = of_task ? *of_task : model.ProcessOf(order.keys.at(order.planned));
    if (process.refusal.kind == ErrorKind{}) PlanOf(process.matched.process, model.spectrum(), order.backend);
  } catch (const std::exception& error) {
    // The batch is planned on its lane in the end, where the same failure is reported to the server.
    fmt::print(stderr, "A process could not be planned in the background: {}\n", error.what());
  }

  Mutex mutex_{LockRank::kMatrixElementCache};
  ConditionVariable added_;
  std::list<Order> orders_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace

void PlanInBackground(std::shared_ptr<const TaskModel> model, std::vector<EventKey> keys, Backend backend) {
  // It is never destroyed, since its thread runs until the process ends.
  static auto* const kPlanner = new PlannerThread;
  kPlanner->Add(std::move(model), std::move(keys), backend);
}

}  // namespace levee::matrix_element
