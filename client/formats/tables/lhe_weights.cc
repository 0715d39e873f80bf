#include "client/formats/tables/lhe_weights.h"

#include <zlib.h>

#include <cerrno>
#include <cmath>
#include <iterator>
#include <system_error>

#include <fmt/format.h>
#include "client/formats/bytes/staging_directory.h"
#include "common/invalid_input.h"
#include "common/text/numbers.h"

namespace levee::client {
namespace {

constexpr size_t kCopyBytes = 1 << 20;

std::string XmlText(std::string_view text) {
  std::string escaped;
  for (const char letter : Printable(text))
    escaped += letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : letter == '&' ? "&amp;" : std::string(1, letter);
  return escaped;
}

// Readers look for weights only in a file that says that it has version 3.
void RaiseVersion(std::string& head, size_t tag) {
  const size_t version = head.find("version", tag), digit = head.find_first_of("0123456789", version);
  if (digit < head.find('>', tag) && head[digit] < '3') head[digit] = '3';
}

}  // namespace

// Level 1 is several times faster than zlib's default, and T writes the bytes as they are.
LheWeightWriter::LheWeightWriter(const std::string& input, const std::filesystem::path& output)
    : input_(input),
      path_(output),
      output_(gzopen(output.c_str(), output.extension() == ".gz" ? "wbe1" : "wbeT"), gzclose) {
  if (!output_ || gzbuffer(output_.get(), kCopyBytes) != 0) Fail();
}

const std::vector<std::string>& LheWeightWriter::Declare(const LheLandmarks& landmarks,
                                                         std::span<const std::string> descriptions) {
  const std::optional<uint64_t> place = landmarks.initrwgt_end ? landmarks.initrwgt_end
                                        : landmarks.header_end ? landmarks.header_end
                                                               : landmarks.body;
  if (!place || !landmarks.start || *place < *landmarks.start)
    throw InvalidInput(input_.path() + " has no <LesHouchesEvents> before its header and its events");
  if (*place > kMaxHeaderBytes)
    throw InvalidInput(fmt::format("{} has a header of more than {} bytes", input_.path(), kMaxHeaderBytes));
  std::string head = input_.Read(*place);
  RaiseVersion(head, *landmarks.start);
  if (head.find("\r\n") != std::string::npos) line_end_ = "\r\n";
  Write(head);

  std::vector<std::string> lines{"<weightgroup name='levee_reweighting' weight_name_strategy='includeIdInWeightName'>"};
  // MadGraph gives its own new weights these ids.
  for (int number = 1; ids_.size() < descriptions.size(); ++number) {
    const std::string id = fmt::format("rwgt_{}", number);
    if (head.find(id + "'") != std::string::npos || head.find(id + "\"") != std::string::npos) continue;
    lines.push_back(fmt::format("<weight id='{}'>{}</weight>", id, XmlText(descriptions[ids_.size()])));
    ids_.push_back(id);
  }
  lines.emplace_back("</weightgroup>");
  const auto enclose = [&lines](const std::string& tag) {
    lines.insert(lines.begin(), "<" + tag + ">");
    lines.push_back("</" + tag + ">");
  };
  if (!landmarks.initrwgt_end) enclose("initrwgt");
  if (!landmarks.initrwgt_end && !landmarks.header_end) enclose("header");
  for (const std::string& line : lines) Write(line + line_end_);
  return ids_;
}

void LheWeightWriter::Add(const LheWeightPlace& place, std::span<const double> weights) {
  using enum LheWeightPlace::Kind;
  if (place.kind == kNone) return;
  CopyUpTo(place.offset);
  buffer_.clear();
  const auto out = std::back_inserter(buffer_);
  if (place.kind == kEndOfEvent) buffer_.append("<rwgt>").append(line_end_);
  for (size_t i = 0; i < weights.size(); ++i) {
    buffer_.append(place.kind == kEndOfWeights ? " " : "<wgt id='" + ids_.at(i) + "'> ");
    if (std::isfinite(weights[i])) fmt::format_to(out, "{:+.10e}", weights[i]);
    if (!std::isfinite(weights[i])) buffer_.append("nan");
    buffer_.append(place.kind == kEndOfWeights ? "" : " </wgt>").append(line_end_);
  }
  if (place.kind == kEndOfEvent) buffer_.append("</rwgt>").append(line_end_);
  Write(buffer_);
}

void LheWeightWriter::Close() {
  CopyUpTo(UINT64_MAX);
  input_.RequireWhole();
  if (gzclose(output_.release()) != Z_OK) Fail();
}

void LheWeightWriter::CopyUpTo(uint64_t offset) {
  do {
    buffer_.clear();
    input_.Append(buffer_, std::min<uint64_t>(offset - input_.offset(), kCopyBytes));
    Write(buffer_);
  } while (!buffer_.empty() && input_.offset() < offset);
}

void LheWeightWriter::Write(std::string_view text) {
  if (gzfwrite(text.data(), 1, text.size(), output_.get()) != text.size()) Fail();
}

void LheWeightWriter::Fail() const {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + FinalPathOf(path_).string());
}

}  // namespace levee::client
