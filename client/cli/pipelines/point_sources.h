// The events of the pipeline "matrix-element" come from Les Houches event files, and from tables of points.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "client/cli/pipelines/pipeline_files.h"
#include "client/formats/readers/lhe_reader.h"

namespace levee::client {

// Returns the PDG ids of the setting "process", or none if the setting is absent or empty. Throws WrongSetting.
std::vector<int> ProcessIn(const Settings& settings);

// Returns the text of a parameter card.
std::string ReadCardFile(const std::string& path);

std::unique_ptr<EventSource> OpenPointFile(const SourceRequest& request);

class PointSource : public EventSource {
 public:
  PointSource(InputFile file, const SourceRequest& request);

  uint64_t stored_bytes_read() const override { return file_.stored_bytes_read(); }

 protected:
  // An event of an unsupported process fails in the service. Its error record cannot hold the process's name, so a
  // notice gives it.
  void NameUnsupported(uint64_t line, const std::string& process, const std::string& reason);
  void NameIfUnsupported(uint64_t line, const std::vector<int>& ids);
  // Momenta that are printed with few digits miss the default tolerance by rounding alone.
  void AllowForDigits(int digits);

  InputFile file_;
  uint64_t next_event_;

 private:
  const bool has_own_tolerance_;
  int fewest_digits_ = INT32_MAX;
  std::set<std::string> named_;
};

class LheSource : public PointSource {
 public:
  LheSource(InputFile file, const SourceRequest& request);

  std::optional<Event> Next() override;
  std::vector<FileFault> faults() const override;

  // Next is these two together. The first also sets the options that the event implies.
  std::optional<LheEvent> NextOfFile();
  std::vector<double> NumbersOf(const LheEvent& event);

  const LheReader& reader() const { return reader_; }

 private:
  LheReader reader_;
  size_t unreadable_ = 0;
};

}  // namespace levee::client
