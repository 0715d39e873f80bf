// The input is .levee-files, the list of an earlier job's files. A new job then writes its results to that folder.
#include <filesystem>

#include "client/cli/commands.h"
#include "client/cli/job/result_folder.h"
#include "client/formats/bytes/output_file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/input_folder.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  namespace fs = std::filesystem;
  const InputFolder parent(InputFolder::File("outside", "mine"));
  const fs::path folder = parent.path() / "out";
  fs::create_directory(folder);
  client::WriteFile(folder / ".levee-files", input);
  for (const char* name : {"events.csv", "notes"}) client::WriteFile(folder / name, "earlier");

  const bool holds_job = client::HoldsSubmittedJob(folder);
  try {
    client::ResultFolder results(folder, {"events.csv"}, {});
    Require(holds_job, "only a table that the list names may be replaced");
    client::WriteFile(results.PathFor("events.csv"), "");
    results.Commit("{}", /*complete=*/true);
    Require(fs::is_empty(folder / "events.csv"), "the new table is in place");
  } catch (const client::UsageError&) {
    Require(!holds_job && !fs::is_empty(folder / "events.csv"), "only an unlisted table is in the way, and it stays");
  }
  const bool may_list_notes = input.find("notes") != std::string_view::npos || input.starts_with("\x1f\x8b");  // gzip
  Require(may_list_notes || fs::exists(folder / "notes"), "a file that the list does not name stays");
  Require(fs::exists(parent.path() / "outside"), "no file outside the folder is removed");
}

std::vector<std::string> Seeds() {
  return {"events.csv\nmanifest.json\n", "notes\r\nevents.csv\r\n../outside\r\n..\r\n.levee-files", "errors.csv\n"};
}

}  // namespace levee::fuzz
