#include "client/io/frd_file.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "client/formats/bytes/other_format.h"
#include "common/invalid_input.h"
#include "kernels/ecal/frd.h"
#include "kernels/errors/error_kinds.h"

namespace levee {
namespace {

using ecal::FrdEventHeader;

constexpr size_t kMagicBytes = 8;
constexpr uint64_t kUsualEventBytes = 4 << 20;

constexpr uint16_t kPlausibleVersions = 32;

struct FileHeaderV1 {
  std::array<char, kMagicBytes> magic;
  uint16_t header_bytes;
  uint16_t events;
  uint32_t lumi;
  uint64_t file_bytes;
};

struct FileHeaderV2 {
  std::array<char, kMagicBytes> magic;
  uint16_t header_bytes;
  uint16_t data_type;
  uint32_t events;
  uint32_t run;
  uint32_t lumi;
  uint64_t file_bytes;
};
static_assert(sizeof(FileHeaderV1) == 24 && sizeof(FileHeaderV2) == 32);

// Bytes that are lacking read as zero.
template <class T>
T Load(std::span<const std::byte> bytes) {
  T value{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof value), reinterpret_cast<std::byte*>(&value));
  return value;
}

using client::AsText;

ErrorRecord Fault(ErrorKind kind, uint64_t offset, uint64_t value, uint64_t limit = 0) {
  return {.kind = kind,
          .offset = static_cast<int64_t>(offset),
          .value = static_cast<int64_t>(value),
          .limit = static_cast<int64_t>(limit)};
}

// Reads four ASCII digits as their number, and anything else as raw bytes.
uint32_t FileVersion(std::span<const std::byte> digits) {
  uint32_t version = 0;
  for (const char digit : AsText(digits)) {
    if (digit < '0' || digit > '9') return Load<uint32_t>(digits);
    version = 10 * version + (digit - '0');
  }
  return version;
}

std::string_view WhatItIs(std::string_view start) {
  if (start.empty()) return "it is empty";
  return OtherFormatOrText(start).value_or("it starts with neither RAW_ nor an event header of version 5 or 6");
}

}  // namespace

FrdReader::FrdReader(std::string path) : file_(std::move(path)) {
  const std::string_view start = file_.PeekUpToCut(kFrdEventHeaderBytes);
  if (start.starts_with("RAW_")) {
    ReadFileHeader();
    return;
  }
  const uint16_t version = Load<FrdEventHeader>(std::as_bytes(std::span(start))).version;
  if ((version == 0 || version >= kPlausibleVersions) && !(file_.cut() && start.empty())) {
    throw InvalidInput(file_.path() + " is not an FRD file: " + std::string(WhatItIs(start)));
  }
}

void FrdReader::ReadFileHeader() {
  const std::span<const std::byte> start = Require(kFrdEventHeaderBytes);
  if (stopped_) return;
  const uint32_t version = FileVersion(start.subspan(4, 4));
  if (!AsText(start).starts_with("RAW_0001") && !AsText(start).starts_with("RAW_0002")) {
    return Stop({Fault(ErrorKind::kFileVersion, 0, version)});
  }
  const size_t least = version == 1 ? sizeof(FileHeaderV1) : sizeof(FileHeaderV2);
  const auto v1 = Load<FileHeaderV1>(start);
  // No header of this version is shorter, so the layout is not the one that we know.
  if (v1.header_bytes < least) return Stop({Fault(ErrorKind::kFileVersion, kMagicBytes, version)});
  const auto v2 = Load<FileHeaderV2>(Require(v1.header_bytes));
  if (stopped_) return;
  announced_ = version == 1 ? Announced{v1.events, v1.file_bytes} : Announced{v2.events, v2.file_bytes};
  file_.Skip(v1.header_bytes);
}

std::optional<FrdEvent> FrdReader::Next(std::vector<std::byte> buffer) {
  while (!stopped_) {
    if (file_.PeekUpToCut(1).empty() && !file_.cut()) {
      CheckEnd();
    } else if (auto event = ReadEvent(std::exchange(buffer, {}))) {
      return event;
    }
  }
  return std::nullopt;
}

std::optional<FrdEvent> FrdReader::ReadEvent(std::vector<std::byte> buffer) {
  const uint64_t offset = file_.offset();
  const std::span<const std::byte> start = Require(kFrdEventHeaderBytes);
  if (stopped_) return std::nullopt;
  const auto header = Load<FrdEventHeader>(start);
  if (!header.known_version()) {
    Stop({Fault(ErrorKind::kFileVersion, offset, header.version == 5 ? Load<uint32_t>(start) : header.version)});
    return std::nullopt;
  }
  FrdEvent event{{header.run, header.lumi, header.event}, std::move(buffer)};
  const uint64_t size = kFrdEventHeaderBytes + uint64_t{header.payload_bytes};
  const bool too_large = size > kMaxFrdEventBytes;
  if (too_large) {
    file_.Skip(size);
  } else {
    event.bytes.resize(std::min(size, kUsualEventBytes));
    event.bytes.resize(file_.ReadInto(reinterpret_cast<char*>(event.bytes.data()), event.bytes.size()));
    file_.Append(event.bytes, size - event.bytes.size());
  }
  if (const uint64_t found = file_.offset() - offset; found < size) {
    Stop({Fault(ErrorKind::kFileTruncated, offset, size, found), event.id});
    return std::nullopt;
  }
  ++events_;
  if (too_large) {
    faults_.push_back({Fault(ErrorKind::kEventTooLarge, offset, size, kMaxFrdEventBytes), event.id});
    return std::nullopt;
  }
  const auto payload = Span<const std::byte>(event.bytes.data(), size).Sub(kFrdEventHeaderBytes);
  event.id.event = ecal::TcdsEventNumber(payload.As<const uint64_t>()).value_or(header.event);
  return event;
}

std::span<const std::byte> FrdReader::Require(uint64_t size) {
  const std::string_view bytes = file_.PeekUpToCut(size);
  if (bytes.size() < size) Stop({Fault(ErrorKind::kFileTruncated, file_.offset(), size, bytes.size())});
  return std::as_bytes(std::span(bytes));
}

void FrdReader::CheckEnd() {
  stopped_ = true;
  if (!announced_) return;
  constexpr uint64_t kNowhere = UINT64_MAX;
  if (events_ != announced_->events) {
    faults_.push_back({Fault(ErrorKind::kFileEventCount, kNowhere, events_, announced_->events)});
  }
  if (file_.offset() != announced_->bytes) {
    faults_.push_back({Fault(ErrorKind::kFileSize, kNowhere, file_.offset(), announced_->bytes)});
  }
}

void FrdReader::Stop(const FrdFault& fault) {
  faults_.push_back(fault);
  stopped_ = true;
}

FrdWriter::FrdWriter(const std::string& path, uint32_t run, uint32_t lumi) : file_(path), run_(run), lumi_(lumi) {
  WriteHeader();
}

void FrdWriter::Write(std::span<const std::byte> event) {
  if (events_ == UINT32_MAX) throw InvalidInput("an FRD file holds at most 4294967295 events");
  file_.Write(AsText(event));
  ++events_;
  event_bytes_ += event.size();
}

void FrdWriter::Close() {
  file_.Rewind();
  WriteHeader();
  file_.Close();
}

void FrdWriter::WriteHeader() {
  const FileHeaderV2 header{
      {'R', 'A', 'W', '_', '0', '0', '0', '2'}, sizeof header, 0, events_, run_, lumi_, sizeof header + event_bytes_};
  file_.Write(AsText(std::as_bytes(std::span(&header, 1))));
}

}  // namespace levee
