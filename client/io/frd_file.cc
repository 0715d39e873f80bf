#include "client/io/frd_file.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "client/io/other_format.h"
#include "kernels/ecal/frd.h"
#include "kernels/guard/invalid_input.h"

namespace levee {
namespace {

using ecal::FrdEventHeader;

constexpr size_t kEventHeaderBytes = sizeof(FrdEventHeader);
constexpr size_t kMagicBytes = 8;
constexpr uint64_t kReadStep = 1 << 20;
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

std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string SystemMessage() { return std::generic_category().message(errno); }

ErrorRecord Fault(ErrorKind kind, uint64_t offset, uint64_t value, uint64_t limit = 0) {
  return {.kind = kind,
          .offset = static_cast<int64_t>(offset),
          .value = static_cast<int64_t>(value),
          .limit = static_cast<int64_t>(limit)};
}

// Four ASCII digits as their number; anything else as raw bytes.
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

FrdReader::FrdReader(std::string path) : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  if (file_ == nullptr) throw InvalidInput("cannot open " + path_ + ": " + SystemMessage());
  gzbuffer(file_.get(), 64 << 10);
  Fill(kEventHeaderBytes);
  if (AsText(pending_).starts_with("RAW_")) {
    ReadFileHeader();
    return;
  }
  const uint16_t version = Load<FrdEventHeader>(pending_).version;
  if ((version == 0 || version >= kPlausibleVersions) && !(gzip_cut_ && pending_.empty())) {
    throw InvalidInput(path_ + " is not an FRD file: " + std::string(WhatItIs(AsText(pending_))));
  }
}

void FrdReader::ReadFileHeader() {
  if (!Require(kEventHeaderBytes)) return;
  const uint32_t version = FileVersion(std::span(pending_).subspan(4, 4));
  if (!AsText(pending_).starts_with("RAW_0001") && !AsText(pending_).starts_with("RAW_0002")) {
    return Stop({Fault(ErrorKind::kFileVersion, 0, version)});
  }
  const size_t least = version == 1 ? sizeof(FileHeaderV1) : sizeof(FileHeaderV2);
  const auto v1 = Load<FileHeaderV1>(pending_);
  // No header of this version is shorter, so the layout is not the one that we know.
  if (v1.header_bytes < least) return Stop({Fault(ErrorKind::kFileVersion, kMagicBytes, version)});
  if (!Require(v1.header_bytes)) return;
  const auto v2 = Load<FileHeaderV2>(pending_);
  announced_ = version == 1 ? Announced{v1.events, v1.file_bytes} : Announced{v2.events, v2.file_bytes};
  offset_ = v1.header_bytes;
  pending_.clear();
}

std::optional<FrdEvent> FrdReader::Next() {
  while (!stopped_) {
    Fill(kEventHeaderBytes);
    if (pending_.empty() && !gzip_cut_) {
      CheckEnd();
    } else if (auto event = ReadEvent()) {
      return event;
    }
  }
  return std::nullopt;
}

std::optional<FrdEvent> FrdReader::ReadEvent() {
  if (!Require(kEventHeaderBytes)) return std::nullopt;
  const auto header = Load<FrdEventHeader>(pending_);
  if (!header.known_version()) {
    Stop({Fault(ErrorKind::kFileVersion, offset_, header.version == 5 ? Load<uint32_t>(pending_) : header.version)});
    return std::nullopt;
  }
  const FrdId id{header.run, header.lumi, header.event};
  const uint64_t size = kEventHeaderBytes + uint64_t{header.payload_bytes};
  const bool too_large = size > kMaxFrdEventBytes;
  if (!too_large) Fill(size);
  const uint64_t found = too_large ? Skip(size) : pending_.size();
  if (found < size) {
    Stop({Fault(ErrorKind::kFileTruncated, offset_, size, found), id});
    return std::nullopt;
  }
  if (too_large) faults_.push_back({Fault(ErrorKind::kEventTooLarge, offset_, size, kMaxFrdEventBytes), id});
  offset_ += size;
  ++events_;
  if (too_large) return std::nullopt;
  return FrdEvent{id, std::exchange(pending_, {})};
}

// Grows pending_ only as bytes arrive, so that a damaged size field allocates next to nothing.
void FrdReader::Fill(uint64_t size) {
  while (pending_.size() < size) {
    const size_t have = pending_.size();
    const auto want = static_cast<unsigned>(std::min(size - have, std::max<uint64_t>(have, 4 * kReadStep)));
    pending_.resize(have + want);
    const int got = gzread(file_.get(), &pending_[have], want);
    int error = Z_OK;
    gzerror(file_.get(), &error);
    if (got < 0) {
      stopped_ = true;
      throw InvalidInput("cannot read " + path_ + ": " +
                         (error == Z_ERRNO ? SystemMessage() : "its gzip data is damaged"));
    }
    pending_.resize(have + got);
    if (static_cast<unsigned>(got) < want) {
      gzip_cut_ |= error == Z_BUF_ERROR;
      return;
    }
  }
}

// Discards up to `size` bytes, pending_ first, and returns how many there were.
uint64_t FrdReader::Skip(uint64_t size) {
  uint64_t skipped = 0;
  while (!pending_.empty()) {
    skipped += pending_.size();
    pending_.clear();
    Fill(std::min(size - skipped, kReadStep));
  }
  return skipped;
}

bool FrdReader::Require(uint64_t size) {
  Fill(size);
  if (pending_.size() < size) Stop({Fault(ErrorKind::kFileTruncated, offset_, size, pending_.size())});
  return !stopped_;
}

void FrdReader::CheckEnd() {
  stopped_ = true;
  if (!announced_) return;
  constexpr uint64_t kNowhere = UINT64_MAX;
  if (events_ != announced_->events) {
    faults_.push_back({Fault(ErrorKind::kFileEventCount, kNowhere, events_, announced_->events)});
  }
  if (offset_ != announced_->bytes) {
    faults_.push_back({Fault(ErrorKind::kFileSize, kNowhere, offset_, announced_->bytes)});
  }
}

void FrdReader::Stop(const FrdFault& fault) {
  faults_.push_back(fault);
  stopped_ = true;
}

uint64_t FrdReader::stored_bytes_read() const {
  const auto stored = gzoffset(file_.get());
  return stored < 0 ? offset_ : stored;  // A pipe has no position.
}

FrdWriter::FrdWriter(std::string path, uint32_t run, uint32_t lumi)
    : path_(std::move(path)), file_(path_, std::ios::binary), run_(run), lumi_(lumi) {
  Check();
  WriteHeader();
}

void FrdWriter::Write(std::span<const std::byte> event) {
  if (events_ == UINT32_MAX) throw InvalidInput(path_ + ": an FRD file holds at most 4294967295 events");
  file_ << AsText(event);
  Check();
  ++events_;
  event_bytes_ += event.size();
}

void FrdWriter::Close() {
  file_.seekp(0);
  WriteHeader();
  file_.close();
  Check();
}

void FrdWriter::WriteHeader() {
  const FileHeaderV2 header{
      {'R', 'A', 'W', '_', '0', '0', '0', '2'}, sizeof header, 0, events_, run_, lumi_, sizeof header + event_bytes_};
  file_ << AsText(std::as_bytes(std::span(&header, 1)));
}

void FrdWriter::Check() const {
  if (!file_) throw InvalidInput("cannot write " + path_ + ": " + SystemMessage());
}

}  // namespace levee
