// The pipeline "ecal-clusters" reads tables of calibrated hits, such as the `rechits.csv` of the pipeline "ecal".
#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "client/cli/pipelines/pipeline_files.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/readers/hit_table.h"

namespace levee::client {
namespace {

class HitSource : public EventSource {
 public:
  explicit HitSource(const SourceRequest& request) : file_(request.path), table_(file_) { options = request.options; }

  std::optional<Event> Next() override {
    std::optional<HitEvent> event = table_.Next();
    if (!event) return std::nullopt;
    return OwningEvent({event->run, event->lumi, event->number}, std::move(event->hits));
  }

  uint64_t stored_bytes_read() const override { return file_.stored_bytes_read(); }

 private:
  InputFile file_;
  HitTable table_;
};

std::unique_ptr<EventSource> OpenHitFile(const SourceRequest& request) { return std::make_unique<HitSource>(request); }

void WriteHitEvent(const std::string& path, const Event& event, const Settings& /*options*/) {
  const std::string name = fmt::format("{},{},{}", event.id.event, event.id.run, event.id.lumi);
  std::string text = "event,run,lumi,detid,energy,time,flags\n";
  if (event.bytes.size() < sizeof(ecal::Hit)) text += name + ",,,,\n";
  for (size_t at = 0; at + sizeof(ecal::Hit) <= event.bytes.size(); at += sizeof(ecal::Hit)) {
    ecal::Hit hit{};
    std::memcpy(&hit, event.bytes.data() + at, sizeof hit);
    text += fmt::format("{},{},{},{},{}\n", name, hit.detid, hit.energy, hit.time, hit.flags);
  }
  WriteFile(path, text);
}

}  // namespace

PipelineFiles EcalClustersFiles() {
  return {
      .name = "ecal-clusters", .open = OpenHitFile, .write = WriteHitEvent, .has_runs = true, .has_own_numbers = true};
}

}  // namespace levee::client
