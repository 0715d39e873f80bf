#include "client/formats/tables/compressed_file.h"

#include <algorithm>
#include <array>
#include <string>
#include <type_traits>
#include <vector>

namespace levee::client {
namespace {

// Holds the values of the columns that it makes.
class ColumnMaker {
 public:
  explicit ColumnMaker(std::span<const tpc::Cluster> clusters) : clusters_(clusters) {}

  template <class ValueOf>
  void Add(std::string_view name, ValueOf value_of) {
    using T = std::invoke_result_t<ValueOf, const tpc::Cluster&>;
    std::vector<std::byte>& bytes = values_.emplace_back(clusters_.size() * sizeof(T));
    std::ranges::transform(clusters_, reinterpret_cast<T*>(bytes.data()), value_of);
    columns_.push_back({{name, TypeOf<T>(), bytes}});
  }

  std::span<const OutputColumn> columns() const { return columns_; }

 private:
  std::span<const tpc::Cluster> clusters_;
  std::vector<std::vector<std::byte>> values_;
  std::vector<OutputColumn> columns_;
};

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

void AppendClusters(TableWriter& writer, const tpc::DecompressedFrame& frame) {
  using tpc::Cluster;
  for (int place = 0; place < tpc::kSectorRows; ++place) {
    const std::span<const Cluster> row = frame.Row(place);
    if (row.empty() && place > 0) continue;  // The first pad row gives even an empty table its header.
    ColumnMaker maker(row);
    maker.Add("event", [&](const Cluster&) { return frame.event; });
    maker.Add("sector", [&](const Cluster&) { return static_cast<uint8_t>(place / tpc::kRows); });
    maker.Add("row", [&](const Cluster&) { return static_cast<uint8_t>(place % tpc::kRows); });
    maker.Add("time_packed", [](const Cluster& cluster) { return cluster.time_packed(); });
    maker.Add("pad_packed", [](const Cluster& cluster) { return cluster.pad_packed; });
    maker.Add("sigma_time_packed", [](const Cluster& cluster) { return cluster.sigma_time_packed; });
    maker.Add("sigma_pad_packed", [](const Cluster& cluster) { return cluster.sigma_pad_packed; });
    maker.Add("q_max", [](const Cluster& cluster) { return cluster.q_max; });
    maker.Add("q_tot", [](const Cluster& cluster) { return cluster.q_tot; });
    maker.Add("flags", [](const Cluster& cluster) { return cluster.flags(); });
    writer.Append(row.size(), maker.columns());
  }
}

}  // namespace levee::client
