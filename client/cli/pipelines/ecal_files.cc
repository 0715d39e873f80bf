// The pipeline "ecal" reads CMS's FRD files, and the fragments of one event as a farm node holds them.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <utility>

#include "client/cli/pipelines/pipeline_files.h"
#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/output_file.h"
#include "client/io/frd_file.h"
#include "client/simulate/ecal_simulator.h"
#include "common/text/numbers.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/frd.h"
#include "kernels/errors/error_kinds.h"
#include "server/conditions/files.h"

namespace levee::client {
namespace {

bool HasFrdHeader(const Settings& options) {
  const auto input = options.find("input");
  if (input == options.end() || input->second == "frd") return true;
  if (input->second == "fragments") return false;
  throw WrongSetting("input is " + Quoted(input->second) + ", but must be frd or fragments");
}

EventId IdOf(const FrdId& id) { return {id.run, id.lumi, id.event}; }

// Keeps the buffers of the events that were sent, for later events. Clearing new memory would take as long as reading.
class BufferRing {
 public:
  std::vector<std::byte> TakeFree() {
    if (lent_.empty() || lent_.front().use_count() > 1) return {};
    std::atomic_thread_fence(std::memory_order_acquire);  // The last other owner was a thread of the client library.
    std::vector<std::byte> buffer = std::move(*lent_.front());
    lent_.pop_front();
    return buffer;
  }

  Event Lend(EventId id, std::vector<std::byte> bytes) {
    constexpr size_t kMaxBufferBytes = 512 << 10;
    constexpr size_t kMaxBuffers = 1024;
    auto owner = std::make_shared<std::vector<std::byte>>(std::move(bytes));
    if (owner->capacity() <= kMaxBufferBytes && lent_.size() < kMaxBuffers) lent_.push_back(owner);
    return {id, *owner, owner};
  }

 private:
  std::deque<std::shared_ptr<std::vector<std::byte>>> lent_;
};

class FrdSource : public EventSource {
 public:
  explicit FrdSource(const SourceRequest& request) : reader_(request.path) { options = request.options; }

  std::optional<Event> Next() override {
    thread_local BufferRing buffers;  // It outlives the file, which may have fewer events than are in flight.
    std::optional<FrdEvent> event = reader_.Next(buffers.TakeFree());
    if (!event) return std::nullopt;
    KeepEcalFragments(event->bytes);
    return buffers.Lend(IdOf(event->id), std::move(event->bytes));
  }

  uint64_t stored_bytes_read() const override { return reader_.stored_bytes_read(); }

  std::vector<FileFault> faults() const override {
    std::vector<FileFault> faults;
    for (const FrdFault& fault : reader_.faults()) {
      const bool counts = fault.record.kind == ErrorKind::kFileEventCount || fault.record.kind == ErrorKind::kFileSize;
      const bool surplus = counts && fault.record.value > fault.record.limit && fault.record.limit >= 0;
      faults.push_back({fault.record, fault.id ? std::optional(IdOf(*fault.id)) : std::nullopt, !surplus});
    }
    return faults;
  }

 private:
  FrdReader reader_;
};

std::optional<uint64_t> NumberInFragments(std::string_view bytes) {
  if (bytes.size() % ecal::kWordBytes != 0) return std::nullopt;
  return ecal::TcdsEventNumber({reinterpret_cast<const uint64_t*>(bytes.data()), bytes.size() / ecal::kWordBytes});
}

// Nothing in bare fragments says where an event ends, so the file is one event.
std::unique_ptr<EventSource> OpenFragments(const SourceRequest& request) {
  InputFile file(request.path);
  if (file.Peek(4) == "RAW_") throw InvalidInput(request.path + " is an FRD file; leave out input=fragments");
  return OpenWhole(std::move(file), request, "Under input=fragments, give each event a file of its own",
                   NumberInFragments);
}

std::unique_ptr<EventSource> OpenEcalFile(const SourceRequest& request) {
  if (HasFrdHeader(request.options)) return std::make_unique<FrdSource>(request);
  return OpenFragments(request);
}

void WriteEcalEvent(const std::string& path, const Event& event, const Settings& options) {
  if (!HasFrdHeader(options)) return WriteFile(path, AsText(event.bytes));
  FrdWriter writer(path, event.id.run, event.id.lumi);
  writer.Write(event.bytes);
  writer.Close();
}

ecal::SimulatorOptions SimulatorOptionsOf(const GenerateRequest& request) {
  const std::string& readout = request.settings.at("readout");
  if (readout != "selective" && readout != "full") {
    throw WrongSetting("--readout is " + Quoted(readout) + ", but must be selective or full");
  }
  const std::string& spectrum = request.settings.at("spectrum");
  if (spectrum != "falling" && spectrum != "flat") {
    throw WrongSetting("--spectrum is " + Quoted(spectrum) + ", but must be falling or flat");
  }
  const auto count = [&](const char* name) {
    return static_cast<uint32_t>(request.Integer(name, 0, ecal::kMaxParticles));
  };
  ecal::SimulatorOptions options{
      .seed = request.seed,
      .run = static_cast<uint32_t>(request.Integer("run", 0, UINT32_MAX)),
      .lumi = static_cast<uint32_t>(request.Integer("lumi", 0, UINT32_MAX)),
      .occupancy = request.Number("occupancy", 0, 100),
      .pileup = request.Number("pileup", 0, 10),
      .full_readout = readout == "full",
      .damaged_fraction = request.Number("damaged-fraction", 0, 1),
      .spectrum = spectrum == "flat" ? ecal::Spectrum::kFlat : ecal::Spectrum::kFalling,
      .particles = {count("electrons"), count("photons"), count("z-pairs"), count("spikes")}};
  try {
    options.damage = ecal::ParseDamage(request.settings.at("damage"));
  } catch (const InvalidInput& error) {
    throw WrongSetting(error.what());
  }
  return options;
}

constexpr const char* kEcalTruthSuffix = ".particles.csv";

void WriteTrueParticles(const ecal::SimulatedEvent& event, OutputFile& file) {
  for (const ecal::TrueParticle& particle : event.particles) {
    file.Write(fmt::format("{},{},{},{:.4f},{:.5f},{:.5f},{}\n", event.id.event, NameOf(particle.kind), particle.pair,
                           particle.energy, particle.eta, particle.phi, particle.detid));
  }
}

ConditionsFiles ConditionsAt(const std::string& directory, server::Moment moment) {
  const server::ConditionsDirectory set(directory);
  ConditionsFiles files = set.At(moment);
  if (set.intervals() == nullptr) return files;
  for (const server::IntervalRecord& record : set.intervals()->records()) {
    if (files.contains(record.name) || std::ranges::count(ecal::ReconstructionFiles(), record.name) == 0) continue;
    throw InvalidInput(fmt::format("{} has no {} for run {}, section {}; give another --run or --lumi", directory,
                                   record.name, moment.run, moment.lumi));
  }
  return files;
}

std::string GenerateEcalEvents(const GenerateRequest& request) {
  const ecal::SimulatorOptions options = SimulatorOptionsOf(request);
  const std::string& conditions = request.settings.at("conditions");
  const ecal::Simulator simulator(
      options, conditions.empty() ? ConditionsFiles() : ConditionsAt(conditions, {options.run, options.lumi}));
  FrdWriter writer(request.path, options.run, options.lumi);
  std::optional<OutputFile> truth;
  if (options.particles.any())
    truth.emplace(request.path + kEcalTruthSuffix).Write("event,kind,pair,energy,eta,phi,detid\n");
  uint64_t digis = 0;
  uint64_t damaged = 0;
  for (uint32_t number = 1; number <= request.events; ++number) {
    const ecal::SimulatedEvent event = simulator.Event(number);
    writer.Write(event.bytes);
    if (truth) WriteTrueParticles(event, *truth);
    digis += event.digis.size();
    damaged += event.damage ? 1 : 0;
    request.progress(number);
  }
  writer.Close();
  if (truth) truth->Close();
  return fmt::format("{} simulated events with {} digis; {} damaged", request.events, digis, damaged);
}

// The offset of a framing error counts in the payload, and that of an unpacking error in its FED's fragment.
EventPart PartOfEcalError(const EventError& error, std::span<const std::byte> event, const Settings& options) {
  const size_t header = HasFrdHeader(options) ? std::min(event.size(), sizeof(ecal::FrdEventHeader)) : 0;
  const std::span<const std::byte> payload = event.subspan(header);
  if (error.stage != "unpack") return {"the payload", payload};

  std::vector<uint64_t> words(payload.size() / ecal::kWordBytes);
  std::ranges::copy(payload.first(words.size() * ecal::kWordBytes), std::as_writable_bytes(std::span(words)).begin());
  std::array<uint32_t, ecal::kFedIdLimit / 32> seen{};
  ErrorRecord ignored;
  EventPart part{fmt::format("the fragment of FED {}", error.fed)};
  ecal::FindFragments({words.data(), words.size()}, {seen.data(), seen.size()}, ignored,
                      [&](uint32_t fed, size_t first, size_t count) {
                        if (fed == error.fed)
                          part.bytes = payload.subspan(first * ecal::kWordBytes, count * ecal::kWordBytes);
                      });
  return part;
}

}  // namespace

PipelineFiles EcalFiles() {
  return {.name = "ecal",
          .open = OpenEcalFile,
          .write = WriteEcalEvent,
          .generator_summary = "CMS ECAL events with pulses, pile-up, noise, showers and chosen damage, as an FRD file",
          .generator_settings = {{"damage", "none",
                                  "all, or names of errors with commas; damaged events take them in turn"},
                                 {"damaged-fraction", "0.1", "The share of the events that --damage strikes"},
                                 {"occupancy", "1", "Scales the channels read out; 1 gives about 3,800"},
                                 {"pileup", "1", "Scales the rate of out-of-time pulses"},
                                 {"readout", "selective", "selective, or full for every crystal"},
                                 {"spectrum", "falling",
                                  "Of the other showers: falling, or flat to reach every gain and saturation"},
                                 {"electrons", "0", "In each event, with their truth in FILE.particles.csv"},
                                 {"photons", "0", "Likewise"},
                                 {"z-pairs", "0", "Likewise: electron pairs from Z decays"},
                                 {"spikes", "0", "Likewise: large signals in single barrel crystals"},
                                 {"conditions", "", "A directory with the constants, geometry and endcap map to use"},
                                 {"run", "1", "The run number"},
                                 {"lumi", "1", "The luminosity section"}},
          .generate = GenerateEcalEvents,
          .generated_suffixes = {kEcalTruthSuffix},
          .part_of = PartOfEcalError,
          .has_runs = true,
          .has_own_numbers = true,
          .may_lack_conditions = [](const EventId& id) { return id.run != ecal::kSimulatedRun; },
          .table_without_conditions = "digis",
          .with_built_in_conditions = ecal::WithBuiltInConditions};
}

}  // namespace levee::client
