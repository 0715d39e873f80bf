#include "kernels/ecal/unpack/crc16.h"

namespace levee::ecal {

// Squaring six times shows that (x^64)^15 is x^64 + 1 as well, so a word can be cleared by adding it
// to those 14 and 15 places later. Only the last words are then left to sum.
uint32_t FragmentCrc16(Words fragment) {
  using Pair = uint64_t __attribute__((vector_size(2 * kWordBytes)));
  constexpr size_t kPairs = 8;
  constexpr size_t kRun = 2 * kPairs;
  std::array<Pair, kPairs> cleared{};  // This ring holds the run of words before `next`.
  const auto at = [&](size_t pair) { return cleared[pair % kPairs]; };
  const auto carried = [&](size_t pair) { return at(pair + 1) ^ Pair { at(pair)[1], at(pair + 1)[0] }; };
  Pair parity{};
  size_t next = 0;
  for (; next + 2 * kRun <= fragment.size(); next += kRun) {
    LEVEE_UNROLL
    for (size_t pair = 0; pair < kPairs; ++pair) {
      Pair words{fragment[next + 2 * pair], fragment[next + 2 * pair + 1]};
      if (pair == 0) words[0] = Crc16::Covered(fragment, next);
      parity ^= words;
      cleared[pair] = words ^ carried(pair);
    }
  }
  Crc16 crc;
  for (size_t pair = 0; next < fragment.size(); ++pair) {
    const Pair carry = pair < kPairs ? carried(pair) : Pair{};
    cleared[pair % kPairs] = Pair{};
    for (int half = 0; half < 2 && next < fragment.size(); ++half) {
      crc.Add<1>(Crc16::Covered(fragment, next++) ^ carry[half]);
      parity[0] ^= carry[half];
    }
  }
  crc.AddParity(parity[0] ^ parity[1]);
  return crc.value();
}

}  // namespace levee::ecal
