// Sums up a job for a person on shift. Its memory does not grow with the job.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "client/cli/job/catalog.h"
#include "client/cli/pipelines/pipeline_files.h"
#include "client/cli/report/terminal.h"

namespace levee::client {

class Summary {
 public:
  explicit Summary(const Catalog& catalog) : catalog_(catalog) {}

  void Add(const Result& result);
  void Add(const FileFault& fault, const std::string& path);

  uint64_t events() const;
  uint64_t events(Status status) const { return by_status_.at(static_cast<size_t>(status)); }

  // Gives the end of a sentence: the kind of error that failed most events, and its advice. The text is empty if none
  // did.
  std::string CommonestFailure() const;

  // Prints a line of counts, the conditions with their built-in records, and the server's notices.
  void PrintOutcome(std::string_view pipeline, double seconds) const;
  // Prints the first rows of each table.
  void PrintProducts() const;
  // Prints for each kind of error what it means, what it cost, what to do, and where it was.
  void PrintErrors() const;
  // Prints a line for each table, and one for the errors.
  void PrintCounts() const;

 private:
  struct Product {
    uint64_t rows = 0;
    Grid first_rows;
  };
  struct Kind {
    uint64_t count = 0;
    uint64_t recovered = 0;
    uint64_t known = 0;
    uint64_t events = 0;
    uint64_t last_event = 0;  // Events count from 1 within the job.
    std::vector<std::string> examples;
    std::map<std::string, uint64_t> by_part;
  };

  void AddProduct(const EventId& id, const Table& table);
  Kind& Count(std::string_view name, uint64_t count);
  const Catalog::KindInfo* InfoOf(const std::string& name) const;
  void PrintKind(const std::string& name, const Kind& kind) const;

  const Catalog& catalog_;
  std::array<uint64_t, 4> by_status_{};
  std::map<std::string, Product, std::less<>> products_;
  std::map<std::string, Kind, std::less<>> kinds_;
  std::map<std::string, std::string> conditions_;  // The map gives each set's name by its hash.
  std::map<std::string, uint64_t> intervals_;      // Each plain set has the number of its events here, by its hash.
  std::set<std::string> built_in_;
  std::set<std::string> notices_;
};

}  // namespace levee::client
