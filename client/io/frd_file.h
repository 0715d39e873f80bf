// CMS's FRD files (.raw) hold an optional file header, and then events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/output_file.h"
#include "kernels/ecal/frd.h"
#include "kernels/errors/error_record.h"

namespace levee {

// A whole CMS event has about 2 MB, and about 10 MB at the High-Luminosity LHC.
inline constexpr uint64_t kMaxFrdEventBytes = 64 << 20;
inline constexpr size_t kFrdEventHeaderBytes = sizeof(ecal::FrdEventHeader);

struct FrdId {
  uint32_t run = 0;
  uint32_t lumi = 0;
  uint64_t event = 0;  // The number is the TCDS fragment's if the event has one, and else its header's.

  bool operator==(const FrdId&) const = default;
};

struct FrdEvent {
  FrdId id;
  std::vector<std::byte> bytes;  // The bytes are header and payload, as in the file. The pipeline checks the payload.
};

struct FrdFault {
  ErrorRecord record;  // The kind is one of the file_* kinds, or event_too_large for an event that was stepped over.
  std::optional<FrdId> id;  // The id names the event that was lost, if its header could be read.
};

// Reads a file or pipe, gzipped or not, one event at a time.
// Throws InvalidInput if it cannot be read or is plainly something else; events returned before that stand.
class FrdReader {
 public:
  explicit FrdReader(std::string path);

  // Returns nothing at the end of the file, and after a fault beyond which nothing can be located. The event
  // takes over `buffer`, the bytes of an earlier one, which saves the time to clear new memory.
  std::optional<FrdEvent> Next(std::vector<std::byte> buffer = {});

  // Returns the faults found so far. The list is complete once Next() has returned nothing.
  const std::vector<FrdFault>& faults() const { return faults_; }
  // Returns how much of the file as stored, before any decompression, has been read.
  uint64_t stored_bytes_read() const { return file_.stored_bytes_read(); }

 private:
  struct Announced {
    uint64_t events;
    uint64_t bytes;
  };

  void ReadFileHeader();
  std::optional<FrdEvent> ReadEvent(std::vector<std::byte> buffer);
  // Returns the next bytes, which stay unread. If there are fewer than `size`, the reader stops with a fault.
  std::span<const std::byte> Require(uint64_t size);
  void CheckEnd();
  void Stop(const FrdFault& fault);

  client::InputFile file_;
  uint64_t events_ = 0;
  std::optional<Announced> announced_;
  std::vector<FrdFault> faults_;

  bool stopped_ = false;
};

// Writes a file with a version 2 header. Throws std::runtime_error if it cannot be written.
class FrdWriter {
 public:
  explicit FrdWriter(const std::string& path, uint32_t run = 1, uint32_t lumi = 1);

  // `event` is a header and its payload.
  void Write(std::span<const std::byte> event);
  // Completes the file header. Without this call, readers report that it announces no events.
  void Close();

 private:
  void WriteHeader();

  client::OutputFile file_;
  uint32_t run_;
  uint32_t lumi_;
  uint32_t events_ = 0;
  uint64_t event_bytes_ = 0;
};

uint32_t Crc32c(std::span<const std::byte> bytes);

// Makes a version 6 event, flagged as simulated. Throws InvalidInput beyond kMaxFrdEventBytes.
std::vector<std::byte> MakeFrdEvent(const FrdId& id, std::span<const std::byte> payload);

// Sets the size and the CRC32C in an event's header to those of its payload. Does nothing if there is no whole header.
void SealFrdEvent(std::span<std::byte> event);

// Drops from an intact event all fragments but ECAL's and that of the TCDS, which has its number, and returns whether
// there were any. An event whose header, CRC32C or framing is broken stays as it is, so that the pipeline can say what
// is wrong with it.
bool KeepEcalFragments(std::vector<std::byte>& event);

}  // namespace levee
