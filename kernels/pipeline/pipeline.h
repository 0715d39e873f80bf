// The interface between one system's kernels and whatever runs them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/guard/span.h"
#include "kernels/pipeline/schema.h"

namespace levee {

class Batch;

// This map holds the contents of a set of conditions, by file name.
using ConditionsFiles = std::map<std::string, std::string, std::less<>>;

// This is one pipeline's part of a set of conditions, as kernels read it. The bytes hold no pointers, so they can be
// copied to another process or to a device, at any address aligned to kEventAlignment.
struct CompiledConditions {
  std::vector<std::byte> bytes;
  std::vector<std::string> notices;  // Every response that uses the set carries these notices.
  // Responses name these records as built in. Each entry is a file's name, perhaps followed by the part in brackets.
  // Without the list, they name the files of BuiltInConditions that the set lacks.
  std::optional<std::vector<std::string>> built_in;
};

// Every event starts at a multiple of this.
inline constexpr size_t kEventAlignment = 16;

// A task is what the events of a batch have in common.
struct Task {
  Options options;  // The options have their defaults filled in, and have passed Check.
  Selection selection;
  std::array<uint64_t, kMaxBuffers> capacity{};  // One event may take this much of each buffer of the schema.
  bool in_reserve = false;                       // The event overflowed before; `capacity` holds the reserves.
  std::span<const std::byte> host_conditions;
  Span<const std::byte> conditions;  // These are the same bytes on the device. Only Run reads them.
  // If this is set, Run calls it after each long piece of work on the host. The time for the batch then starts anew.
  std::function<void()> note_progress;
  bool may_defer = false;  // Run may throw BatchDeferred.
};

// Run throws this where the batch needs slow preparation on the host, after it has left that to another thread. The
// lane is then free for other work, and the batch is tried again a little later.
struct BatchDeferred : std::exception {};

// This is the most that one event can take. It depends on the task and the event's size, never on the batch. Nor does
// it depend on the values of the conditions, since memory is reserved before an event's interval is known.
struct EventNeeds {
  uint64_t scratch_bytes = 0;
  std::array<uint64_t, kMaxTables> rows{};
  // The events of a batch share this much of `scratch_bytes`, so a batch needs only the largest such part.
  uint64_t shared_bytes = 0;
};

struct EventName {
  uint32_t run;
  uint32_t lumi;
  uint64_t number;
};

// A pipeline is stateless, and safe to call from any thread. Only Run touches a device.
class Pipeline {
 public:
  virtual ~Pipeline() = default;

  virtual const Schema& schema() const = 0;

  // Checks and compiles the files that the schema names. A missing file keeps its built-in default.
  // Throws InvalidInput, with file, line and column.
  virtual CompiledConditions CompileConditions(const ConditionsFiles& /*files*/) const { return {}; }
  // Throws what CompileConditions would for one file, in a set that also has the files named in `others`. A set with
  // intervals can have thousands of files, so override this where compiling takes much longer than reading.
  virtual void CheckConditionsFile(std::string_view name, std::string_view text,
                                   std::span<const std::string> /*others*/) const {
    CompileConditions({{std::string(name), std::string(text)}});
  }
  // Returns whether the task's products depend on an entry of CompiledConditions::built_in.
  virtual bool UsesBuiltIn(std::string_view /*record*/, const Task& /*task*/) const { return true; }
  // Returns the built-in defaults as files, for users to start from.
  virtual ConditionsFiles BuiltInConditions() const { return {}; }

  // Throws InvalidInput if the values of the options, with these conditions, ask for something it cannot do.
  virtual void Check(const Task& /*task*/) const {}

  // Returns what an answer has to say about the options, which have passed Check.
  virtual std::vector<std::string> Notices(const Task& /*task*/) const { return {}; }

  // Returns the type of a column, where options can change it. It is never wider than the schema's.
  virtual DataType TypeOf(int table, int column, const Options& /*options*/) const {
    return schema().tables.at(table).columns.at(column).type;
  }

  // Returns what an event calls itself, if its format has such a header.
  virtual std::optional<EventName> Identify(std::span<const std::byte> /*event*/, const Task& /*task*/) const {
    return std::nullopt;
  }

  virtual EventNeeds NeedsOf(uint64_t event_bytes, const Task& task) const = 0;
  // Returns whether an event takes so long for its size that a server has to keep a lane free of such events.
  virtual bool IsSlow(uint64_t /*event_bytes*/, const Task& /*task*/) const { return false; }

  // Queues the kernels for a batch on its stream.
  virtual void Run(const Task& task, Batch& batch) const = 0;
};

// Makes a task with the schema's default capacities and no conditions yet. Throws InvalidInput.
Task MakeTask(const Schema& schema, Options options = {}, std::span<const std::string> tables = {});

}  // namespace levee
