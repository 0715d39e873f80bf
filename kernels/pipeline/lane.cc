#include "kernels/pipeline/lane.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include "kernels/pipeline/batch.h"
#include "kernels/pipeline/output_copier.h"

namespace levee {
namespace {

enum Marks { kStarted, kUploaded, kComputed, kDownloaded };

// The totals start each batch at zero. The ErrorCount of each event follows them, and the two travel in one copy.
struct alignas(16) Totals {
  std::array<uint64_t, kMaxBuffers> demand;
  uint32_t packed_records;
};

size_t DroppedCounters(const Schema& schema) { return schema.error_records > 1 ? 1 : 0; }

// A series is a run of events of one size that follow each other in the input. A million points are one series, so the
// host walks over them only once before their copy starts.
struct Series {
  uint64_t in_input;
  uint64_t on_device;
  uint64_t event_bytes;
  uint64_t events;

  uint64_t stride() const { return RoundUp(event_bytes, kEventAlignment); }
  uint64_t bytes() const { return (events - 1) * stride() + event_bytes; }
};

// Returns the bytes that the events take on the device.
uint64_t FindSeries(std::span<const Extent> events, size_t input_bytes, std::vector<Series>& found) {
  found.clear();
  uint64_t bytes = 0;
  for (size_t first = 0, end = 0; first < events.size(); first = end) {
    Series series{events[first].offset, RoundUp(bytes, kEventAlignment), events[first].size, 1};
    if (series.in_input > input_bytes || series.event_bytes > input_bytes - series.in_input)
      throw std::length_error("an event lies outside the input");
    const uint64_t stride = series.stride(), last_start = input_bytes - series.event_bytes;
    uint64_t next = series.in_input + stride;
    for (end = first + 1; end < events.size() && next <= last_start; ++end, next += stride) {
      if (events[end].offset != next || events[end].size != series.event_bytes) break;
    }
    series.events = end - first;
    bytes = series.on_device + series.bytes();
    found.push_back(series);
  }
  return bytes;
}

EventNeeds SumNeeds(const Pipeline& pipeline, const Task& task, std::span<const Series> all) {
  EventNeeds total;
  EventNeeds needs;
  for (uint64_t last_size = UINT64_MAX; const Series& series : all) {
    if (std::exchange(last_size, series.event_bytes) != series.event_bytes)
      needs = pipeline.NeedsOf(series.event_bytes, task);
    total.scratch_bytes += needs.scratch_bytes * series.events;
    for (int table = 0; table < kMaxTables; ++table) total.rows.at(table) += needs.rows.at(table) * series.events;
  }
  return total;
}

}  // namespace

uint64_t ColumnBytesOf(const Schema& schema, const Selection& selection, const EventNeeds& needs) {
  uint64_t bytes = 0;
  for (int table = 0; table < std::ssize(schema.tables); ++table) {
    const std::vector<ColumnSchema>& columns = schema.tables[table].columns;
    for (int column = 0; selection.Has(table) && column < std::ssize(columns); ++column) {
      if (selection.Has(table, column)) bytes += needs.rows.at(table) * SizeOf(columns[column].type);
    }
  }
  return bytes;
}

Footprint FootprintOf(const Pipeline& pipeline, const Task& task, uint64_t event_bytes) {
  const Schema& schema = pipeline.schema();
  const EventNeeds needs = pipeline.NeedsOf(event_bytes, task);
  const uint64_t log = schema.error_records * sizeof(ErrorRecord);
  uint64_t output = sizeof(Extent) + sizeof(ErrorCount) + log + DroppedCounters(schema) * sizeof(DroppedErrors) +
                    ColumnBytesOf(schema, task.selection, needs);
  for (int table = 0; table < std::ssize(schema.tables); ++table)
    output += task.selection.Has(table) ? sizeof(uint32_t) : 0;
  return {RoundUp(event_bytes, kEventAlignment) + needs.scratch_bytes + log + output, output, needs.shared_bytes};
}

struct Lane::State {
  State(Device& device, size_t arena_bytes) : stream(device.NewStream()), arena(device, arena_bytes) {}

  bool on_cpu() const { return stream->backend() == Backend::kCpu; }
  ProductDirectory& directory() const { return *reinterpret_cast<ProductDirectory*>(output.data()); }

  uint64_t TakeOutput(size_t bytes) {
    const size_t start = RoundUp(output_used, Arena::kAlignment);
    if (start + bytes > output.size()) {
      throw std::length_error(fmt::format("the batch needs at least {} bytes for its products, and the block has {}",
                                          start + bytes, output.size()));
    }
    output_used = start + bytes;
    return start;
  }

  // Returns where kernels write what should end up at `place`. On the CPU that is the place itself.
  Span<std::byte> Staged(uint64_t place, size_t bytes) {
    return {on_cpu() ? output.data() + place : arena.Take(bytes).data(), bytes};
  }

  // Only an error storm drops records, so these counters are fetched when they are known to be needed.
  void FetchDroppedCounts() {
    const Span<DroppedErrors> dropped = batch.errors_.dropped;
    const auto* counts = reinterpret_cast<const ErrorCount*>(output.data() + directory().counts_at);
    const auto overran = [&](const ErrorCount& count) { return count.count > batch.errors_.records_per_event; };
    if (std::none_of(counts, counts + dropped.size(), overran)) return;
    directory().dropped_at = TakeOutput(dropped.size() * sizeof(DroppedErrors));
    stream->Copy(output.data() + directory().dropped_at, dropped.data(), dropped.size() * sizeof(DroppedErrors));
    stream->Wait();
  }

  Span<std::byte> StartErrorLog(const Schema& schema) {
    const size_t events = batch.events_.size();
    const size_t header_bytes = sizeof(Totals) + events * sizeof(ErrorCount);
    const Span<std::byte> zeroed =
        batch.Scratch<std::byte>(header_bytes + events * DroppedCounters(schema) * sizeof(DroppedErrors));
    stream->Fill(zeroed.data(), 0, zeroed.size());
    batch.demand_ = zeroed.As<uint64_t>().Sub(0, kMaxBuffers);
    batch.errors_ = {zeroed.Sub(sizeof(Totals)).As<ErrorCount>().Sub(0, events),
                     batch.Scratch<ErrorRecord>(events * schema.error_records),
                     zeroed.Sub(header_bytes).As<DroppedErrors>(), schema.error_records};
    return zeroed.Sub(0, header_bytes);
  }

  void FinishErrorLog(Span<std::byte> header) {
    ProductDirectory& places = directory();
    places.records_per_event = batch.errors_.records_per_event;
    places.demand_at = TakeOutput(header.size());
    places.counts_at = places.demand_at + sizeof(Totals);
    output_copier.AddWhole(header, places.demand_at);

    const size_t record_bytes = batch.errors_.records.size() * sizeof(ErrorRecord);
    places.records_at = TakeOutput(record_bytes);
    const Span<std::byte> packed = Staged(places.records_at, record_bytes);
    uint32_t* count = header.Sub(offsetof(Totals, packed_records)).As<uint32_t>().data();
    Launch(*stream, CeilDiv(batch.events_.size(), PackErrors::kThreads),
           PackErrors{batch.errors_, packed.As<ErrorRecord>(), count});
    output_copier.AddRows(packed, places.records_at,
                          {count, places.demand_at + offsetof(Totals, packed_records), sizeof(ErrorRecord)});
  }

  void StartTable(const Pipeline& pipeline, const Task& task, int table) {
    if (batch.needs_.rows.at(table) > UINT32_MAX) throw std::length_error("a table of the batch has too many rows");
    ProductDirectory::Table& places = directory().tables.at(table);
    for (int column = 0; column < kMaxColumns; ++column) {
      if (!task.selection.Has(table, column)) continue;
      places.width.at(column) = SizeOf(pipeline.TypeOf(table, column, task.options));
      const size_t bytes = batch.needs_.rows.at(table) * places.width.at(column);
      places.column_at.at(column) = TakeOutput(bytes);
      batch.tables_.at(table).columns.at(column) = Staged(places.column_at.at(column), bytes);
    }
  }

  void FinishTable(int table) {
    const size_t events = batch.events_.size();
    const auto& [offsets, columns, mark] = batch.tables_.at(table);
    if (offsets.size() != events + 1) throw std::logic_error("the pipeline gave no offsets for a selected table");
    ProductDirectory::Table& places = directory().tables.at(table);
    places.offsets_at = TakeOutput(offsets.size() * sizeof(uint32_t));
    output_copier.AddWhole(offsets.As<const std::byte>(), places.offsets_at, mark);
    for (int column = 0; column < kMaxColumns; ++column) {
      output_copier.AddColumn(
          columns.at(column), places.column_at.at(column),
          {offsets.data() + events, places.offsets_at + events * sizeof(uint32_t), places.width.at(column)}, mark);
    }
  }

  std::unique_ptr<Stream> stream;
  Arena arena;
  OutputCopier output_copier{*stream};
  Batch batch;
  std::span<std::byte> output;
  size_t output_used = 0;
  size_t output_after_upload = 0;
  size_t arena_after_upload = 0;
  std::vector<Series> series;
  bool gives_way = false;
  BatchTimes last_times;
};

Lane::Lane(Device& device, size_t arena_bytes) : state_(std::make_unique<State>(device, arena_bytes)) {
  state_->batch.stream_ = state_->stream.get();
  state_->batch.arena_ = &state_->arena;
}

Lane::~Lane() = default;

Stream& Lane::stream() { return *state_->stream; }

void Lane::Poison(uint8_t byte) { stream().Fill(state_->arena.block().data(), byte, state_->arena.block().size()); }

Products Lane::Run(const Pipeline& pipeline, const Task& task, std::span<const std::byte> input,
                   std::span<const Extent> events, std::span<std::byte> output, std::span<std::byte> column_buffer) {
  try {
    Upload(input, events, output);
    Compute(pipeline, task);
  } catch (const std::logic_error&) {
    stream().Wait();  // The caller may reuse its memory at once.
    throw;
  }
  return Download(column_buffer);
}

void Lane::Upload(std::span<const std::byte> input, std::span<const Extent> events, std::span<std::byte> output) {
  State& state = *state_;
  state.arena.Rewind(0);
  state.output = output;
  state.output_used = 0;
  state.TakeOutput(sizeof(ProductDirectory));
  // The output block is the pinned memory at hand, so the extents travel from there.
  const std::span placed(reinterpret_cast<Extent*>(output.data() + state.TakeOutput(events.size_bytes())),
                         events.size());
  const Span<std::byte> block = state.batch.Scratch<std::byte>(FindSeries(events, input.size(), state.series));
  const Span<Extent> extents = state.batch.Scratch<Extent>(events.size());
  if (const bool large =
          std::ranges::any_of(state.series, [](const Series& s) { return s.event_bytes > kLargeEventBytes; });
      std::exchange(state.gives_way, large) != large) {
    stream().Wait();
    stream().GiveWay(large);
    state.batch.sends_tables_early_ = large && !state.on_cpu();
  }
  stream().Mark(kStarted);
  const std::span<const Series> all = state.series;
  for (size_t first = 0, end = 0; first < all.size(); first = end) {
    const uint64_t shift = all[first].in_input - all[first].on_device;
    while (end < all.size() && all[end].in_input - all[end].on_device == shift) ++end;
    stream().Copy(block.data() + all[first].on_device, input.data() + all[first].in_input,
                  all[end - 1].on_device + all[end - 1].bytes() - all[first].on_device);
  }
  // The host writes the extents while the events travel.
  for (Extent* next = placed.data(); const Series series : all) {
    for (uint64_t i = 0; i < series.events; ++i) *next++ = {series.on_device + i * series.stride(), series.event_bytes};
  }
  stream().Copy(extents.data(), placed.data(), placed.size_bytes());
  stream().Mark(kUploaded);

  state.batch.events_ = {block, extents};
  state.batch.host_extents_ = placed;
  state.output_after_upload = state.output_used;
  state.arena_after_upload = state.arena.mark();
}

void Lane::Compute(const Pipeline& pipeline, const Task& task) {
  State& state = *state_;
  state.arena.Rewind(state.arena_after_upload);
  state.output_used = state.output_after_upload;
  state.output_copier.Start(state.output);
  state.directory() = {.events = static_cast<uint32_t>(state.batch.events_.size())};
  state.batch.tables_ = {};
  state.batch.needs_ = SumNeeds(pipeline, task, state.series);

  const Span<std::byte> log_header = state.StartErrorLog(pipeline.schema());
  for (int table = 0; table < kMaxTables; ++table) {
    if (task.selection.Has(table)) state.StartTable(pipeline, task, table);
  }
  pipeline.Run(task, state.batch);
  state.FinishErrorLog(log_header);
  for (int table = 0; table < kMaxTables; ++table) {
    if (task.selection.Has(table)) state.FinishTable(table);
  }
  stream().Mark(kComputed);
}

Products Lane::Download(std::span<std::byte> column_buffer) {
  State& state = *state_;
  using enum OutputCopier::CopyMode;
  const bool bus_is_full = state.last_times.copy_in_seconds > state.last_times.kernel_seconds;
  state.output_copier.Send(state.output_used, column_buffer,
                           state.gives_way ? kBackground
                           : bus_is_full   ? kThrottled
                                           : kFastest);
  stream().Mark(kDownloaded);
  stream().Wait();
  state.FetchDroppedCounts();
  state.directory().times =
      state.last_times = {stream().SecondsBetween(kStarted, kUploaded), stream().SecondsBetween(kUploaded, kComputed),
                          stream().SecondsBetween(kComputed, kDownloaded)};
  return Products(state.output, column_buffer);
}

void WarmUp(Lane& lane, const Pipeline& pipeline, Task task, std::span<std::byte> block) {
  constexpr size_t kEventBytes = Arena::kAlignment;
  task.selection = SelectColumns(pipeline.schema(), EveryTable(pipeline.schema()));
  task.options = CompleteOptions(pipeline.schema(), std::move(task.options));
  const std::span<std::byte> event = block.first(kEventBytes);
  std::fill(event.begin(), event.end(), std::byte{0});
  const Extent extent{0, kEventBytes};
  lane.Run(pipeline, task, event, {&extent, 1}, block.subspan(kEventBytes));
}

}  // namespace levee
