// A Session connects the command to its servers, or to the engine in this process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/job/catalog.h"

namespace levee::server {
class LocalServer;
}

namespace levee::client {

class Control;

// A Plan is a job that has been checked against a server's description, before any event is sent.
struct Plan {
  ClientOptions client;  // The sizes of batches are lowered to the server's limits.
  Job job;
  Catalog catalog;
};

class Session {
 public:
  // `conditions` is the value of --conditions.
  explicit Session(const Target& target, std::string conditions = {});
  ~Session();

  // Returns a Control for each server.
  std::vector<Control> Controls() const;
  // Returns the control of the first server that answers. Throws if none does.
  Control FirstAnswering() const;

  // `extra_table` is added to `tables`, or to the pipeline's defaults, if the server has it.
  Plan MakePlan(const std::string& pipeline, std::vector<std::string> tables, const Settings& options,
                std::string_view extra_table = {}) const;

  // Returns whether some server would give the job the set of conditions that has this hash.
  bool Serves(const Job& job, const std::string& hash) const;

 private:
  void ChooseConditions(const Control& first, Job& job) const;
  // Returns false if no set of the server is the one that is asked for. `hash` is that of a directory, or empty.
  bool FindConditions(const Control& control, const std::string& hash, Job& job, std::string& names) const;

  ClientOptions options_;
  std::string conditions_;
  std::unique_ptr<server::LocalServer> local_;
};

}  // namespace levee::client
