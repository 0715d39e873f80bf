// Finds the tower blocks of one ECAL fragment, and makes every check that is not about a crystal's record.
#pragma once

#include <cstdint>

#include "kernels/ecal/errors.h"
#include "kernels/ecal/unpack/dcc_header.h"
#include "kernels/ecal/unpack/record.h"
#include "kernels/guard/cursor.h"

namespace levee::ecal {

// Calls visitor.Tower(TowerBlock) and visitor.Fault(ErrorRecord), in the order in which they occur. Whatever the
// fragment holds, it makes at most 70 passes, searches each of the first kMaxFragmentWords words once, and reads
// nothing outside the fragment.
template <class Visitor>
class FragmentWalk {
 public:
  LEVEE_HD FragmentWalk(Words fragment, uint32_t dcc, Visitor& visitor)
      : fragment_(fragment.Sub(0, kMaxFragmentWords)),
        header_(fragment, dcc),
        cursor_(fragment_, kDccHeaderWords),
        whole_words_(static_cast<uint32_t>(fragment.size())),
        dcc_(dcc),
        visitor_(visitor) {}

  LEVEE_HD void Run() {
    if (!CheckLength()) return;
    const bool blocks_in_order = SkipTccs() && SkipSrp();
    if (header_.trigger_type() != kPhysicsTrigger && header_.trigger_type() != kCalibrationTrigger) {
      FaultAt(0, EcalError::kTriggerType, 0, header_.trigger_type(), 0);
    } else if (blocks_in_order) {
      WalkChannels();
    }
  }

 private:
  enum class Step : uint8_t { kNext, kSearch, kStop };

  LEVEE_HD void FaultAt(size_t word, ErrorKind kind, uint32_t channel, size_t value, size_t limit, CrystalId id = {}) {
    visitor_.Fault(ErrorRecord{.kind = kind,
                               .fed = static_cast<uint16_t>(kFirstFed - 1 + dcc_),
                               .tower = static_cast<uint8_t>(channel),
                               .strip = static_cast<uint8_t>(id.strip),
                               .crystal = static_cast<uint8_t>(id.xtal),
                               .offset = static_cast<int64_t>(word * kWordBytes),
                               .value = static_cast<int64_t>(value),
                               .limit = static_cast<int64_t>(limit)});
  }

  // Records a fault of the block at the cursor.
  LEVEE_HD Step Fault(Step then, ErrorKind kind, uint32_t channel, size_t value, size_t limit) {
    FaultAt(cursor_.position(), kind, channel, value, limit);
    return then;
  }

  LEVEE_HD bool CheckLength() {
    const size_t words = whole_words_;
    if (words < kDccHeaderWords) {
      const ErrorKind kind = words < 4    ? EcalError::kFragmentStub
                             : words == 4 ? EcalError::kEmptyFragment
                                          : EcalError::kFragmentTooShort;
      FaultAt(0, kind, 0, words, kDccHeaderWords);
      return false;
    }
    if (words > kMaxFragmentWords) FaultAt(kMaxFragmentWords, EcalError::kFragmentTooLong, 0, words, kMaxFragmentWords);
    const uint32_t announced = Bits(fragment_[1], 0, 23);
    if (announced != words) FaultAt(1, EcalError::kLengthMismatch, 0, announced, words);
    return announced == words;
  }

  LEVEE_HD bool SkipTccs() {
    for (int tcc = 0; tcc < header_.tccs(); ++tcc) {
      if (!header_.HasTcc(tcc)) continue;
      const BlockHeader block{cursor_.Peek()};
      const uint32_t words = header_.barrel()            ? kBarrelTccWords
                             : block.has_pseudo_strips() ? kEndcapTccWordsWithPseudoStrips
                                                         : kEndcapTccWords;
      if (cursor_.left() < words) {
        Fault(Step::kStop, EcalError::kTccOverrun, 0, words, cursor_.left());
        return false;
      }
      const bool count_right = header_.barrel()
                                   ? block.count() == kTowers
                                   : block.count() == kSmallEndcapTccTowers || block.count() == kLargeEndcapTccTowers;
      if (!header_.OwnsTcc(block.id())) {
        Fault(Step::kNext, EcalError::kTccHeader, 0, block.id(), 0);
      } else if (!count_right) {
        Fault(Step::kNext, EcalError::kTccHeader, 0, block.count(), 0);
      } else if (!header_.InSync(block, header_.trigger_stamp())) {
        Fault(Step::kNext, EcalError::kTccSync, 0, block.stamp(), header_.trigger_stamp());
      }
      cursor_.Advance(words);
    }
    return true;
  }

  LEVEE_HD bool SkipSrp() {
    if (!header_.has_srp()) return true;
    const BlockHeader block{cursor_.Peek()};
    if (cursor_.left() < kSrpWords) {
      Fault(Step::kStop, EcalError::kSrpOverrun, 0, kSrpWords, cursor_.left());
    } else if (header_.barrel() && block.count() != kTowers) {
      Fault(Step::kStop, EcalError::kSrpHeader, 0, block.count(), kTowers);
    } else if (!header_.InSync(block, header_.trigger_stamp())) {
      Fault(Step::kStop, EcalError::kSrpSync, 0, block.stamp(), header_.trigger_stamp());
    } else {
      cursor_.Advance(kSrpWords);
      return true;
    }
    return false;
  }

  LEVEE_HD void WalkChannels() {
    uint32_t resume_channel = 0;  // The channel is 0 until a search has found a header to resume at.
    Step step = Step::kNext;
    for (ChannelStatuses channels(fragment_, header_);; channels.expected.DropFirst()) {
      if (resume_channel == 0 && TakeFlawlessTowers(channels)) step = Step::kNext;
      const uint32_t channel = channels.expected.first();
      if (channel == ChannelSet::kNone) break;
      if (channel == channels.faulty.first()) {
        FaultAt(ChannelStatuses::WordOf(channel), EcalError::kChannelStatus, channel,
                ChannelStatuses::StatusOf(fragment_, channel), 0);
        channels.faulty.DropFirst();
        continue;
      }

      const size_t start = cursor_.position();
      if (resume_channel != 0 && channel >= resume_channel) {
        cursor_.Seek(found_);
        resume_channel = 0;
      }
      if (cursor_.AtEnd()) return FaultAt(fragment_.size() - 1, EcalError::kUnexpectedEnd, 0, channel, 0);
      step = channel <= kTowers ? ReadTower(channel) : ReadMem(channel);
      if (step == Step::kStop) return;
      if (step == Step::kSearch) {
        cursor_.Seek(start);
        resume_channel = Search(start, channel);
      }
    }
    if (step == Step::kNext && whole_words_ <= kMaxFragmentWords) CheckLeftover();
  }

  // Returns the channel of the next header above `channel`, whose word is then found_; or 0. Later searches start no
  // earlier and ask for a higher channel, so they can go on from where this one ends.
  LEVEE_HD uint32_t Search(size_t after, uint32_t channel) {
    Cursor search(fragment_, Max(after + 1, found_));
    while (!search.AtEnd() && !(header_.LooksLikeTower(search.Peek()) && BlockHeader{search.Peek()}.id() > channel)) {
      search.Advance();
    }
    found_ = search.position();
    return BlockHeader{search.Peek()}.id();
  }

  // Takes the next towers for as long as ReadTower would find nothing wrong, and says whether there were any. On a GPU
  // this is the longest chain of dependent loads, so each header is fetched before the one in front of it is checked.
  LEVEE_HD bool TakeFlawlessTowers(ChannelStatuses& channels) {
    const uint32_t end_channel = Min(channels.faulty.first(), kTowers + 1);
    const uint32_t fewest = header_.sparse() ? 1 + kRecordWords : kFullTowerWords;
    const uint64_t mask = header_.tower_mask();
    const uint64_t pattern = header_.tower_pattern();
    const auto last_word = static_cast<uint32_t>(fragment_.size() - 1);
    const auto start = static_cast<uint32_t>(cursor_.position());
    uint32_t position = start;
    for (BlockHeader block{cursor_.Peek()};;) {
      const uint32_t words = block.length();
      const BlockHeader next{fragment_[Min(position + words, last_word)]};
      const uint32_t tower = channels.expected.first();
      const bool flawless = ((block.word & mask) == (pattern | tower)) & (tower < end_channel) &
                            (words - fewest <= kFullTowerWords - fewest) & (words % kRecordWords == 1) &
                            (position + words <= last_word);
      if (!flawless) break;
      visitor_.Tower({dcc_, tower, position, words / kRecordWords, header_.sparse()});
      channels.expected.DropFirst();
      position += words;
      block = next;
    }
    cursor_.Seek(position);
    return position != start;
  }

  LEVEE_HD Step ReadTower(uint32_t tower) {
    const BlockHeader block{cursor_.Peek()};
    const uint32_t words = block.length();
    if (block.channel() != tower) return Fault(Step::kSearch, EcalError::kTowerId, tower, block.channel(), tower);
    if (!header_.InSync(block, header_.tower_stamp())) {
      return Fault(Step::kSearch, EcalError::kTowerSync, tower, block.stamp(), header_.tower_stamp());
    }
    if (block.samples() != kSamples)
      return Fault(Step::kSearch, EcalError::kTowerSamples, tower, block.samples(), kSamples);
    if (words > cursor_.left()) return Fault(Step::kStop, EcalError::kTowerOverrun, tower, words, cursor_.left());
    if (header_.sparse() ? words > kFullTowerWords || (words >= 1 && words <= 3) : words != kFullTowerWords) {
      return Fault(Step::kStop, EcalError::kTowerLength, tower, words, kFullTowerWords);
    }
    if (words % kRecordWords != 1) Fault(Step::kNext, EcalError::kBlockLength, tower, words, 0);

    TowerBlock found{dcc_, tower, static_cast<uint32_t>(cursor_.position()), (words - 1) / kRecordWords,
                     header_.sparse()};
    const Step step = words == 0 ? CountUnboundedRecords(found) : Step::kNext;
    visitor_.Tower(found);
    if (step == Step::kStop)
      return Fault(step, EcalError::kTowerOverrun, tower, 1 + kRecordWords * (found.records + 1), cursor_.left());
    if (words != 0) PassBlock(tower, words);
    return step;
  }

  // A block of length 0 has records until one's id fails, which happens by the 26th, or until the fragment ends.
  LEVEE_HD Step CountUnboundedRecords(TowerBlock& block) const {
    for (block.records = 0; block.RecordAt(block.records) + kRecordWords <= fragment_.size();) {
      if (CheckSparseId(fragment_, block, block.records++) != ErrorKind{}) return Step::kNext;
    }
    return Step::kStop;
  }

  LEVEE_HD void PassBlock(uint32_t channel, uint32_t words) {
    if (words == cursor_.left()) Fault(Step::kNext, EcalError::kBlockTakesTrailer, channel, words, words - 1);
    cursor_.Advance(words);
  }

  LEVEE_HD Step ReadMem(uint32_t channel) {
    const BlockHeader block{cursor_.Peek()};
    if (block.length() != kFullTowerWords || block.length() > cursor_.left()) {
      return Fault(Step::kStop, EcalError::kMemLength, channel, block.length(), Min(cursor_.left(), kFullTowerWords));
    }
    if (!header_.InSync(block, header_.tower_stamp())) {
      return Fault(Step::kStop, EcalError::kMemSync, channel, block.stamp(), header_.tower_stamp());
    }
    if (block.samples() != kSamples)
      return Fault(Step::kStop, EcalError::kMemSamples, channel, block.samples(), kSamples);
    if (block.channel() != channel) return Fault(Step::kSearch, EcalError::kMemId, channel, block.channel(), channel);
    LEVEE_NO_UNROLL
    for (uint32_t index = 0; index < kTowerCrystals; ++index) CheckMemRecord(channel, index);
    PassBlock(channel, kFullTowerWords);
    return Step::kNext;
  }

  LEVEE_HD void CheckMemRecord(uint32_t channel, uint32_t index) {
    const size_t word = cursor_.position() + 1 + size_t{kRecordWords} * index;
    const Record record = Record::At(fragment_, word);
    const CrystalId id = CrystalId::Dense(index);
    if (record.id().number() != id.number())
      FaultAt(word, EcalError::kMemChannelId, channel, record.id().number(), 0, id);
    // Even strips send their bits in reverse order.
    const uint32_t top_bit = id.strip % 2 == 0 ? 1 : 1 << 13;
    LEVEE_NO_UNROLL
    for (int sample = 0; sample < kSamples; ++sample) {
      if ((record.Sample(sample) & top_bit) != 0) FaultAt(word, EcalError::kMemGain, channel, sample, 0, id);
    }
  }

  // The MEM boxes may send their blocks with a physics trigger too. They are not read then, and are no error.
  LEVEE_HD void CheckLeftover() {
    for (uint32_t channel = header_.last_channel() + 1; channel <= kLastMemChannel; ++channel) {
      const BlockHeader block{cursor_.Peek()};
      if (block.channel() == channel && block.length() == kFullTowerWords && cursor_.left() > kFullTowerWords) {
        cursor_.Advance(kFullTowerWords);
      }
    }
    if (cursor_.left() > 1) Fault(Step::kStop, EcalError::kLeftoverWords, 0, cursor_.left() - 1, 0);
  }

  Words fragment_;  // This view is cut off after kMaxFragmentWords.
  DccHeader header_;
  Cursor<uint64_t> cursor_;
  size_t found_ = 0;
  uint32_t whole_words_;
  uint32_t dcc_;
  Visitor& visitor_;
};

}  // namespace levee::ecal
