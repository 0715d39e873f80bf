// A Response is the answer to a batch, checked once so that no later access can leave its bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/library/result.h"
#include "client/library/table.h"
#include "proto/wire/block.h"

namespace levee::v1 {
class ProcessResponse;
}

namespace levee::client {

// A block's memory is not cleared first, and is aligned for any column.
struct Block {
  explicit Block(size_t bytes) : data(wire::NewBlock(bytes)), size(bytes) {}
  Block(std::shared_ptr<std::byte[]> memory, size_t bytes) : data(std::move(memory)), size(bytes) {}

  std::shared_ptr<std::byte[]> data;
  size_t size;
};

class Response {
 public:
  struct StoredColumn {
    std::string name;
    Type type;
    std::span<const std::byte> bytes;
    std::map<int64_t, std::string> labels;

    int64_t IntegerAt(size_t row) const;
  };

  struct StoredTable {
    std::string name;
    std::span<const uint32_t> offsets;
    std::vector<StoredColumn> columns;

    // Returns null if the table has no such column.
    const StoredColumn* Find(std::string_view column) const;
    Table RowsOf(uint32_t first, uint32_t events = 1) const;
  };

  // Throws CallError if `head` and `data` are not a whole answer to that many events.
  Response(const v1::ProcessResponse& head, Block data, size_t events);
  Response(const Response&) = delete;
  Response& operator=(const Response&) = delete;

  const std::vector<StoredTable>& tables() const { return tables_; }
  const StoredTable& errors() const { return tables_[1]; }
  Status StatusOf(uint32_t event) const { return static_cast<Status>(status_->IntegerAt(event)); }
  uint64_t ErrorCountOf(uint32_t event) const { return static_cast<uint64_t>(error_count_->IntegerAt(event)); }
  std::vector<DroppedErrorCount> DroppedOf(uint32_t event) const;

  size_t bytes() const { return data_.size; }
  const std::string& conditions() const { return conditions_; }
  const std::string& conditions_hash() const { return conditions_hash_; }
  const std::string& IntervalHashOf(uint32_t event) const;
  std::span<const std::string> built_in() const { return built_in_; }
  std::span<const std::string> notices() const { return notices_; }

 private:
  void FindEventColumns(size_t events);

  Block data_;
  std::vector<StoredTable> tables_;
  const StoredColumn* status_ = nullptr;
  const StoredColumn* error_count_ = nullptr;
  std::multimap<uint32_t, DroppedErrorCount> dropped_;
  std::string conditions_;
  std::string conditions_hash_;
  std::map<uint64_t, std::string> interval_hashes_;  // Each key is the end of the events that got the hash.
  std::vector<std::string> built_in_;
  std::vector<std::string> notices_;
};

// Returns whether a name from a server is fit to be a file's name, a CSV cell and a JSON key as it is.
bool IsIdentifier(std::string_view name);

// Returns the type for a number of the wire's DataType. Throws CallError if this client does not know it.
Type TypeFromWire(int wire_type);

[[noreturn]] void ThrowMalformed(const std::string& what);

}  // namespace levee::client
