// Sorts the pages of a job's files into time frames. A file may hold many frames, or only some streams of them.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "common/invalid_input.h"
#include "kernels/tpc/format.h"

namespace levee::client {

class FrameTooLarge : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

// A stream enters a new frame with each page that has the frame's mark. Without marks a file is one frame, unless it
// only adds to a frame that earlier files left incomplete. A frame's pages keep their order, and bytes that are no
// page stay with the page before them, so a file of one frame is passed on unchanged.
class FrameSorter {
 public:
  // Once this much is held, or twice the largest frame, frames are given out although they may lack streams.
  static constexpr uint64_t kMaxHeldBytes = uint64_t{2} << 30;

  // `joins_files` is false where frames may have any sectors, so that nothing tells a part from a whole.
  FrameSorter(uint64_t max_frame_bytes, bool joins_files)
      : max_frame_bytes_(max_frame_bytes), joins_files_(joins_files) {}

  // Call this before the first Next of each file.
  void StartFile();
  // The next frame that is finished, or nothing once `file` is read to its end. Throws InvalidInput.
  std::optional<std::string> Next(InputFile& file);
  // After the last file, this gives the frames that are left. Throws FrameTooLarge.
  std::optional<std::string> NextOfRest();

 private:
  struct Page {
    std::shared_ptr<const std::string> chunk;
    std::string_view bytes;
    uint64_t file = 0;
    uint32_t padding = 0;            // What a file's last page lacks, should another follow it.
    std::optional<uint32_t> stream;  // A monitor's page has none, nor has one whose header is damaged.
    uint32_t orbit = 0;
    uint32_t counter = 0;
    bool marked = false;
  };
  using Pages = std::vector<Page>;

  // The evidence that a frame starts in some orbit.
  struct Votes {
    std::bitset<tpc::kStreams> marks;
    uint32_t first_pages = 0;
  };

  // The pages that may still share a frame with those to come.
  struct Held {
    Pages pages;
    uint64_t bytes = 0;
    uint32_t streams = 0;
    std::array<std::optional<size_t>, tpc::kStreams> last_of_stream;  // An index into `pages`.
    std::map<uint32_t, Votes> votes;                                  // It is indexed by orbit.
    bool has_marks = false;
  };

  void ReadChunk(InputFile& file);
  void Add(Page page);
  void EndFile();
  bool ContinuesEarlierFiles(const Page& page) const;
  bool RepeatsMark(const Page& page) const;
  void Hold(Page page);
  bool AreMostStartsComplete() const;
  std::vector<size_t> FrameOfEachPage() const;
  void FinishFramesBefore(size_t end, const std::vector<size_t>& frame_of_page);
  void FinishAll();
  void FinishEarlierFiles();

  std::optional<std::string> TakeFinished();

  const uint64_t max_frame_bytes_;
  const bool joins_files_;
  Held held_;
  std::deque<Pages> finished_;

  uint64_t file_ = 0;
  std::string unsorted_;  // The end of the last chunk.
  bool file_has_stream_ = false;
  bool file_ended_ = false;
};

}  // namespace levee::client
