// Copies an LHE file with more weights, in the form of LHE version 3 (arXiv:1405.1067, section III.7).
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "client/formats/readers/lhe_reader.h"

namespace levee::client {

// An LheReader of the same file says where the weights go. Every failure is a std::runtime_error that names its file.
class LheWeightWriter {
 public:
  static constexpr uint64_t kMaxHeaderBytes = 256 << 20;

  // The copy is gzipped if its name ends in .gz.
  LheWeightWriter(const std::string& input, const std::filesystem::path& output);

  // Declares a weight for each description, and returns their ids, which the file does not have yet.
  const std::vector<std::string>& Declare(const LheLandmarks& landmarks, std::span<const std::string> descriptions);
  // Events come in the order of the file. A weight that is not known is NaN.
  void Add(const LheWeightPlace& place, std::span<const double> weights);
  // Copies the rest.
  void Close();

 private:
  void CopyUpTo(uint64_t offset);
  void Write(std::string_view text);
  [[noreturn]] void Fail() const;

  InputFile input_;
  const std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> output_;
  std::string buffer_;
  std::string line_end_ = "\n";
  std::vector<std::string> ids_;
};

}  // namespace levee::client
