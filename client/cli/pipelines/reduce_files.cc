// The pipeline "reduce" reads .npy arrays, and lists of numbers.
#include <fmt/format.h>

#include <cmath>
#include <random>
#include <utility>

#include "client/cli/pipelines/pipeline_files.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/readers/npy_reader.h"
#include "client/formats/readers/number_list.h"
#include "client/formats/tables/npy_header.h"
#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "kernels/errors/error_kinds.h"

namespace levee::client {
namespace {

std::optional<Type> DtypeOf(const Settings& settings) {
  const auto given = settings.find("dtype");
  if (given == settings.end()) return std::nullopt;
  for (const Type type : {Type::kInt32, Type::kInt64, Type::kUint32, Type::kUint64, Type::kFloat32, Type::kFloat64}) {
    if (NameOf(type) == given->second) return type;
  }
  throw WrongSetting("dtype is " + Quoted(given->second) +
                     ", but must be int32, int64, uint32, uint64, float32 or float64");
}

class NpySource : public EventSource {
 public:
  NpySource(InputFile file, const SourceRequest& request)
      : file_(std::move(file)), reader_(file_, request.max_event_bytes), next_event_(request.first_event) {
    if (const std::optional<Type> asked = DtypeOf(request.options); asked && *asked != reader_.type()) {
      throw InvalidInput(fmt::format("{} gives {}, not {}; leave out the option dtype, or convert the array",
                                     request.path, NameOf(reader_.type()), NameOf(*asked)));
    }
    options = request.options;
    options["dtype"] = NameOf(reader_.type());
  }

  std::optional<Event> Next() override {
    std::optional<std::string> row = reader_.Next();
    if (!row) return std::nullopt;
    return OwningEvent({.event = next_event_++}, std::move(*row));
  }

  uint64_t stored_bytes_read() const override { return file_.stored_bytes_read(); }

  std::vector<FileFault> faults() const override {
    if (!reader_.fault()) return {};
    FileFault fault{*reader_.fault()};
    if (fault.record.kind == ErrorKind::kFileTruncated) fault.id = EventId{.event = next_event_};
    return {fault};
  }

 private:
  InputFile file_;
  NpyReader reader_;
  uint64_t next_event_;
};

std::unique_ptr<EventSource> OpenArrayFile(const SourceRequest& request) {
  InputFile file(request.path);
  if (file.Peek(kNpyMagic.size()) == kNpyMagic) return std::make_unique<NpySource>(std::move(file), request);
  NumberList list = ReadNumberList(file, DtypeOf(request.options), request.max_event_bytes);
  auto source = std::make_unique<SingleEvent>(OwningEvent({.event = request.first_event}, std::move(list.bytes)),
                                              request.options);
  source->options["dtype"] = NameOf(list.type);
  source->notices = std::move(list.notices);
  return source;
}

void WriteArray(const std::string& path, const Event& event, const Settings& options) {
  const Type type = DtypeOf(options).value();
  OutputFile file(path);
  file.Write(EncodeNpyHeader({.descr = DescrOf(type), .shape = {event.bytes.size() / SizeOf(type)}}));
  file.Write(AsText(event.bytes));
  file.Close();
}

// The value comes from the engine's own bits, since the standard's distributions differ between libraries.
template <class T>
T RandomValue(std::mt19937_64& random) {
  if constexpr (std::is_floating_point_v<T>)
    return static_cast<T>(std::ldexp(static_cast<double>(random() >> 11), -53));
  return static_cast<T>(static_cast<int64_t>(random() % 2001) - (std::is_signed_v<T> ? 1000 : 0));
}

std::string GenerateArrays(const GenerateRequest& request) {
  const Type type = DtypeOf(request.settings).value();
  const uint64_t length = request.Integer("length", 0, uint64_t{1} << 32);
  OutputFile file(request.path);
  file.Write(EncodeNpyHeader({.descr = DescrOf(type), .shape = {request.events, length}}));
  std::mt19937_64 random(request.seed);
  VisitType(type, [&]<class T>(T value) {
    for (uint64_t event = 1; event <= request.events; ++event) {
      for (uint64_t i = 0; i < length; ++i) {
        value = RandomValue<T>(random);
        file.Write({reinterpret_cast<const char*>(&value), sizeof(T)});
      }
      request.progress(event);
    }
  });
  file.Close();
  return fmt::format("{} events of {} random {} values", request.events, length, NameOf(type));
}

EventPart PartOfArrayError(const EventError& /*error*/, std::span<const std::byte> event, const Settings& options) {
  return {"the array", event, DtypeOf(options).value_or(Type::kFloat64), true};
}

}  // namespace

PipelineFiles ReduceFiles() {
  return {.name = "reduce",
          .open = OpenArrayFile,
          .write = WriteArray,
          .generator_summary = "Random numbers, as a .npy file with one event a row",
          .generator_settings = {{"length", "10000", "Values in an event"},
                                 {"dtype", "float64", "int32, int64, uint32, uint64, float32 or float64"}},
          .generate = GenerateArrays,
          .part_of = PartOfArrayError};
}

}  // namespace levee::client
