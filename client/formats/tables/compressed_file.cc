#include "client/formats/tables/compressed_file.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <deque>
#include <future>
#include <string>
#include <thread>
#include <vector>

namespace levee::client {
namespace {

// Calls visit(name, value_of) for each column of the table, where value_of takes a cluster of this SectorRow.
template <class Visit>
void ForEachClusterColumn(uint64_t event, int place, Visit visit) {
  using tpc::Cluster;
  visit("event", [&](const Cluster&) { return event; });
  visit("sector", [&](const Cluster&) { return static_cast<uint8_t>(place / tpc::kRows); });
  visit("row", [&](const Cluster&) { return static_cast<uint8_t>(place % tpc::kRows); });
  visit("time_packed", [](const Cluster& cluster) { return cluster.time_packed(); });
  visit("pad_packed", [](const Cluster& cluster) { return cluster.pad_packed; });
  visit("sigma_time_packed", [](const Cluster& cluster) { return cluster.sigma_time_packed; });
  visit("sigma_pad_packed", [](const Cluster& cluster) { return cluster.sigma_pad_packed; });
  visit("q_max", [](const Cluster& cluster) { return cluster.q_max; });
  visit("q_tot", [](const Cluster& cluster) { return cluster.q_tot; });
  visit("flags", [](const Cluster& cluster) { return cluster.flags(); });
}

void AppendPadRow(TableWriter& writer, const tpc::DecompressedFrame& frame, int place) {
  const std::span<const tpc::Cluster> clusters = frame.Row(place);
  std::vector<std::vector<std::byte>> values;
  std::vector<OutputColumn> columns;
  ForEachClusterColumn(frame.event, place, [&](std::string_view name, auto value_of) {
    using T = decltype(value_of(tpc::Cluster()));
    std::vector<std::byte>& bytes = values.emplace_back(clusters.size() * sizeof(T));
    std::ranges::transform(clusters, reinterpret_cast<T*>(bytes.data()), value_of);
    columns.push_back({{name, TypeOf<T>(), bytes}});
  });
  writer.Append(clusters.size(), columns);
}

// Returns the lines of the pad rows from `first` to before `end`.
std::string ClustersAsCsv(const tpc::DecompressedFrame& frame, int first, int end) {
  constexpr size_t kLongestLine = 72;  // The event's number takes up to 20 characters, and all else up to 48.
  std::string text(kLongestLine * (frame.row_offsets[end] - frame.row_offsets[first]), '\0');
  char* out = text.data();
  for (int place = first; place < end; ++place) {
    for (const tpc::Cluster& cluster : frame.Row(place)) {
      char* const line_end = out + kLongestLine - 1;
      ForEachClusterColumn(frame.event, place, [&](std::string_view name, auto value_of) {
        const bool is_blank = name == "event" && frame.event == kNoEvent;
        if (!is_blank) out = std::to_chars(out, line_end, value_of(cluster)).ptr;
        *out++ = ',';
      });
      out[-1] = '\n';
    }
  }
  text.resize(out - text.data());
  return text;
}

void AppendAsCsv(OutputFile& file, const tpc::DecompressedFrame& frame) {
  constexpr uint32_t kClustersAtOnce = 1 << 15;
  const size_t most_waiting = 2 * size_t{std::thread::hardware_concurrency()};
  std::deque<std::future<std::string>> waiting;
  for (int first = 0, end = 0; first < tpc::kSectorRows; first = end) {
    while (end < tpc::kSectorRows && frame.row_offsets[end] - frame.row_offsets[first] < kClustersAtOnce) ++end;
    waiting.push_back(std::async(ClustersAsCsv, std::cref(frame), first, end));
    for (; waiting.size() > (end < tpc::kSectorRows ? most_waiting : 0); waiting.pop_front())
      file.Write(waiting.front().get());
  }
}

}  // namespace

void AppendStream(OutputFile& file, uint64_t event, std::span<const std::byte> stream) {
  const std::array header{tpc::WithEvent(tpc::ReadStreamHeader(stream), event)};
  file.Write(AsText(std::as_bytes(std::span(header))));
  file.Write(AsText(stream.subspan(sizeof header)));
}

std::optional<tpc::DecompressedFrame> ReadStream(InputFile& file) {
  const std::string_view start = file.Peek(sizeof(tpc::StreamHeader));
  if (start.empty()) return std::nullopt;
  const std::string stream = file.Read(tpc::ReadStreamHeader(std::as_bytes(std::span(start))).bytes);
  return tpc::Decompress(std::as_bytes(std::span(stream)));
}

ClusterFile::ClusterFile(Format format, const std::filesystem::path& path) {
  if (format != Format::kCsv) {
    writer_ = MakeTableWriter(format, path);
    return;
  }
  std::string header;
  ForEachClusterColumn(0, 0, [&](std::string_view name, auto /*value_of*/) { header.append(name).append(","); });
  header.back() = '\n';
  csv_.emplace(path).Write(header);
}

void ClusterFile::Append(const tpc::DecompressedFrame& frame) {
  if (csv_) return AppendAsCsv(*csv_, frame);
  for (int place = 0; place < tpc::kSectorRows; ++place) {
    // The first pad row gives even an empty table its header.
    if (place == 0 || !frame.Row(place).empty()) AppendPadRow(*writer_, frame, place);
  }
}

void ClusterFile::Close() { csv_ ? csv_->Close() : writer_->Close(); }

}  // namespace levee::client
