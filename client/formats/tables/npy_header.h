// These functions read and write the header of NumPy's .npy format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "client/library/table.h"

namespace levee::client {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  std::string descr;  // The description names the type, as in <f8.
  bool fortran_order = false;
  std::vector<uint64_t> shape;
};

// Returns the little-endian description of a type.
std::string DescrOf(Type type);

// Returns the whole header of a file of version 1. It has the same length for every shape of one or two dimensions, so
// it can be written again once the length of the array is known.
std::string EncodeNpyHeader(const NpyHeader& header);

// Reads the Python dictionary in a header. Throws InvalidInput.
NpyHeader ParseNpyDictionary(std::string_view text);

}  // namespace levee::client
