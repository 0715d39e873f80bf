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
#include <string_view>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "common/invalid_input.h"
#include "kernels/tpc/format.h"

namespace levee::client {

class FrameTooLarge : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

struct TpcPage {
  std::shared_ptr<const std::string> chunk;
  std::string_view bytes;
  uint64_t file = 0;
  uint32_t padding = 0;            // A file's last page needs this many bytes of padding if another page follows it.
  std::optional<uint32_t> stream;  // A monitor's page has no stream, nor has a page whose header is damaged.
  uint32_t orbit = 0;
  uint32_t counter = 0;
  uint8_t packet_counter = 0;
  bool marked = false;
};
using TpcPages = std::vector<TpcPage>;

struct TpcFrame {
  std::string bytes;
  // The number of orbits that the frame should have is set only if its pages end before that.
  std::optional<uint32_t> orbits;
  uint64_t file = 0;   // The first page is in this file, counted from 1 by the calls of StartFile.
  uint32_t start = 0;  // This is the lowest orbit that has more than stray pages.
};

// Describes the orbits that some pages cover, counted from `start`.
struct OrbitCoverage {
  bool marked = false;
  uint32_t start = 0;
  uint32_t orbits = 1;                // The last orbit that has more than stray pages ends here.
  uint32_t reach = 1;                 // The last orbit that has any page ends here.
  std::bitset<tpc::kMaxOrbits> busy;  // These orbits have more than stray pages.
  uint32_t streams = 0;
  uint64_t pages_per_orbit = 0;  // A stream has this many pages in a busy orbit on average, rounded up.
  bool counts_packets = false;   // The writer keeps a packet counter for each stream.
};

// Takes the groups of pages that the marks have told apart, and holds each against its neighbours. It splits off the
// frames that lost their mark with their first orbit, and finds the length of those that lost their last orbits.
class FrameSequence {
 public:
  struct Frame {
    TpcPages pages;
    std::optional<uint32_t> orbits;
  };

  // A group waits for the next one, if `may_wait` and the earlier frames leave its length in doubt.
  void Add(TpcPages group, bool may_wait);
  // Says that no group follows the one that waits.
  void Flush();
  bool has_frame() const { return !frames_.empty(); }
  Frame Take();

 private:
  struct Group {
    TpcPages pages;
    OrbitCoverage coverage;
  };
  struct LastFrame {
    uint32_t start;
    uint32_t orbits;
    bool confirmed;  // The length is confirmed if the frame before had it too, or a lost start has shown it.
  };

  uint32_t LengthByLastFrame(uint32_t start) const;
  void Settle(Group group, const OrbitCoverage& next);

  std::optional<Group> waiting_;
  std::optional<LastFrame> last_;
  std::deque<Frame> frames_;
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
  // Returns the next frame that is finished, or nothing once `file` is read to its end. Throws InvalidInput.
  std::optional<TpcFrame> Next(InputFile& file);
  // After the last file, this gives the frames that are left. Throws FrameTooLarge.
  std::optional<TpcFrame> NextOfRest();

 private:
  using Page = TpcPage;
  using Pages = TpcPages;

  // Votes are the evidence that a frame starts in some orbit.
  struct Votes {
    std::bitset<tpc::kStreams> marks;
    uint32_t first_pages = 0;
  };

  // Pages are held while they may still share a frame with those to come.
  struct Held {
    Pages pages;
    uint64_t bytes = 0;
    uint32_t streams = 0;
    std::array<std::optional<size_t>, tpc::kStreams> last_of_stream;  // Each entry is an index into `pages`.
    std::map<uint32_t, Votes> votes;                                  // The keys are orbits.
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

  std::optional<TpcFrame> TakeFinished();

  const uint64_t max_frame_bytes_;
  const bool joins_files_;
  Held held_;
  FrameSequence finished_;

  uint64_t file_ = 0;
  std::string unsorted_;  // The end of the last chunk waits here for the next one.
  bool file_has_stream_ = false;
  bool file_ended_ = false;
};

}  // namespace levee::client
