// A Catalog holds what a server says about one pipeline, as far as a job needs it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "client/library/table.h"

namespace levee::client {

struct Catalog {
  struct ColumnInfo {
    std::string name;
    Type type;
    std::string unit;
  };
  struct TableInfo {
    std::string name;
    std::vector<ColumnInfo> columns;
  };
  struct KindInfo {
    std::string name;
    std::string stage;
    uint32_t stage_code = 0;
    uint32_t severity = 0;
    std::string meaning;
    std::string loss;
    std::string fields;
    std::string advice;
  };

  uint64_t max_event_bytes = 0;
  // "events" and "errors" come first, and then the tables and columns that the job asks for.
  std::vector<TableInfo> tables;
  std::map<uint32_t, KindInfo> kinds;
  std::string release;
  std::map<std::string, std::string> default_options;
};

}  // namespace levee::client
