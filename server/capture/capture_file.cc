#include "server/capture/capture_file.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstring>
#include <fstream>
#include <tuple>
#include <type_traits>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "kernels/errors/error_site.h"
#include "server/base/host.h"

namespace levee::capture {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kCaptureMagic = "LEVEECAP";
constexpr std::string_view kConditionsMagic = "LEVEECON";
constexpr size_t kHashDigits = 64;
constexpr size_t kMaxSummaryBytes = 512;
constexpr uint64_t kMaxListItems = 1 << 16;

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T, class Plain>
concept Is = std::is_same_v<std::remove_const_t<T>, Plain>;

// FieldsOf gives the order of the fields, for writing and reading alike.
auto FieldsOf(Is<Summary> auto& s) {
  return std::tie(s.pipeline, s.run, s.lumi, s.event, s.unix_time_ms, s.status, s.kind, s.event_bytes,
                  s.conditions_hash);
}
auto FieldsOf(Is<BufferLimit> auto& b) { return std::tie(b.name, b.capacity, b.reserve); }
auto FieldsOf(Is<Capture> auto& c) {
  return std::tie(c.summary, c.build, c.backend, c.conditions_name, c.options, c.tables, c.max_event_bytes, c.buffers,
                  c.n_errors, c.errors, c.bytes);
}

std::string_view TextOf(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string ChecksumOf(std::string_view bytes) { return server::Sha256({&bytes, 1}); }

class Writer {
 public:
  template <class T>
  static std::string Head(std::string_view magic, const T& contents) {
    Writer writer;
    writer.bytes_ = magic;
    writer.Put(kFormatVersion);
    writer.Put(contents);
    return std::move(writer.bytes_);
  }

 private:
  template <class T>
  void Put(const T& value) {
    if constexpr (Number<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else if constexpr (requires { FieldsOf(value); }) {
      std::apply([this](const auto&... fields) { (this->Put(fields), ...); }, FieldsOf(value));
    } else if constexpr (requires { value.second; }) {
      Put(value.first);
      Put(value.second);
    } else if constexpr (std::is_same_v<typename T::value_type, std::byte>) {
      Put(uint64_t{value.size()});  // The event is the last field, and its bytes follow the head.
    } else if constexpr (Number<typename T::value_type>) {
      Put(uint64_t{value.size()});
      bytes_.append(reinterpret_cast<const char*>(value.data()), value.size());
    } else {
      Put(uint64_t{value.size()});
      for (const auto& item : value) Put(item);
    }
  }

  std::string bytes_;
};

class Reader {
 public:
  Reader(std::string_view name, std::string_view contents, std::string_view magic, std::string_view what)
      : name_(name), contents_(contents) {
    if (!contents.starts_with(magic)) Fail("is not " + std::string(what));
    at_ = magic.size();
    if (const auto version = Get<uint32_t>(); version != kFormatVersion) {
      Fail(fmt::format("has format version {}, and this build reads {}", version, kFormatVersion));
    }
  }

  template <class T>
  T Get() {
    T value{};
    if constexpr (Number<T>) {
      std::memcpy(&value, Take(sizeof(value)).data(), sizeof(value));
    } else if constexpr (requires { FieldsOf(value); }) {
      std::apply([this]<class... Field>(Field&... fields) { ((fields = this->Get<Field>()), ...); }, FieldsOf(value));
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (uint64_t left = GetCount(); left > 0; --left) {
        std::string& item = value[Get<std::string>()];
        item = Get<std::string>();
      }
    } else if constexpr (Number<typename T::value_type>) {
      const std::string_view bytes = Take(Get<uint64_t>());
      const auto* first = reinterpret_cast<const typename T::value_type*>(bytes.data());
      value.assign(first, first + bytes.size());
    } else {
      for (uint64_t left = GetCount(); left > 0; --left) value.push_back(Get<typename T::value_type>());
    }
    return value;
  }

  void Finish() const {
    if (contents_.substr(at_) != ChecksumOf(contents_.substr(0, at_))) Fail("is damaged: its checksum is wrong");
  }

  // Requires a name that is safe in a path and in a configuration.
  void RequirePlain(std::string_view text) const {
    const auto plain = [](unsigned char c) {
      return c < 128 && (std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.');
    };
    if (text.empty() || text.size() > kHashDigits || text.front() == '.' || !std::ranges::all_of(text, plain)) {
      Fail("is damaged: it holds an impossible name");
    }
  }

  void Check(const Summary& summary) const {
    RequirePlain(summary.pipeline);
    const std::string& hash = summary.conditions_hash;
    if (hash.size() != kHashDigits || hash.find_first_not_of("0123456789abcdef") != std::string::npos ||
        summary.status > EventStatus::kFailed) {
      Fail("is damaged: its summary is impossible");
    }
  }

  [[noreturn]] void Fail(const std::string& problem) const { throw InvalidInput(std::string(name_) + " " + problem); }

 private:
  std::string_view Take(uint64_t size) {
    if (size > contents_.size() - at_) Fail(fmt::format("is cut short or damaged at byte {}", at_));
    at_ += size;
    return contents_.substr(at_ - size, size);
  }

  uint64_t GetCount() {
    const auto count = Get<uint64_t>();
    if (count > kMaxListItems) Fail(fmt::format("is damaged: a list has {} items", count));
    return count;
  }

  std::string_view name_;
  std::string_view contents_;
  size_t at_ = 0;
};

Summary ReadSummary(const fs::path& file) {
  std::string start(kMaxSummaryBytes, '\0');
  start.resize(std::ifstream(file, std::ios::binary).read(start.data(), kMaxSummaryBytes).gcount());
  Reader reader(file.native(), start, kCaptureMagic, "a Levee capture");
  auto summary = reader.Get<Summary>();
  reader.Check(summary);
  return summary;
}

}  // namespace

Framing FramingOf(const Capture& capture) {
  Framing framing{Writer::Head(kCaptureMagic, capture)};
  framing.tail = server::Sha256(std::array{std::string_view{framing.head}, TextOf(capture.bytes)});
  return framing;
}

std::string Encode(const Capture& capture) {
  Framing framing = FramingOf(capture);
  return std::move(framing.head.append(TextOf(capture.bytes)).append(framing.tail));
}

std::string Encode(const ConditionsFiles& files) {
  std::string file = Writer::Head(kConditionsMagic, files);
  file += ChecksumOf(file);
  return file;
}

Capture DecodeCapture(std::string_view name, std::string_view contents) {
  Reader reader(name, contents, kCaptureMagic, "a Levee capture");
  auto capture = reader.Get<Capture>();
  reader.Check(capture.summary);
  for (const BufferLimit& buffer : capture.buffers) reader.RequirePlain(buffer.name);
  if (capture.bytes.size() != capture.summary.event_bytes) reader.Fail("is damaged: its event has the wrong size");
  reader.Finish();
  return capture;
}

ConditionsFiles DecodeConditions(std::string_view name, std::string_view contents) {
  Reader reader(name, contents, kConditionsMagic, "the conditions of a Levee capture");
  auto files = reader.Get<ConditionsFiles>();
  for (const auto& [file, text] : files) reader.RequirePlain(file);
  reader.Finish();
  return files;
}

Capture ReadCapture(const fs::path& file) {
  return DecodeCapture(file.native(), server::ReadWholeFile(file, kMaxFileBytes));
}

ConditionsFiles ReadConditions(const fs::path& directory, const Summary& summary) {
  const fs::path file = directory / (summary.conditions_hash + std::string(kConditionsExtension));
  return DecodeConditions(file.native(), server::ReadWholeFile(file, kMaxFileBytes));
}

std::vector<Entry> ListCaptures(const fs::path& directory) {
  std::error_code error;
  const fs::directory_iterator files(directory, error);
  if (error) throw InvalidInput("cannot read the directory " + directory.string() + ": " + error.message());
  std::vector<Entry> entries;
  for (const fs::directory_entry& file : files) {
    if (file.path().extension() != kCaptureExtension) continue;
    const uint64_t bytes = file.file_size(error);
    try {
      if (!error) entries.push_back({file.path(), bytes, ReadSummary(file.path())});
    } catch (const InvalidInput&) {
      continue;
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::tie(entry.summary.unix_time_ms, entry.file); });
  return entries;
}

server::PipelineSettings SettingsOf(const Capture& capture) {
  // Any other event is within the limit, and a large limit may not fit the host that replays it.
  const bool was_too_large = capture.summary.event_bytes > capture.max_event_bytes;
  return {capture.summary.pipeline, was_too_large ? std::optional(capture.max_event_bytes) : std::nullopt,
          capture.buffers};
}

}  // namespace levee::capture
