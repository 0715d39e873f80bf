#include "client/formats/columnar/arrow_writer.h"

#include <fmt/format.h>
#include <nanoarrow/nanoarrow_ipc.hpp>

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/columnar/arrow_types.h"

namespace levee::client {
namespace {

constexpr size_t kRecordBatchRows = 1 << 16;
// At this level LZ4 still finds the runs of equal values, but passes over measured floats as fast as a copy. On ECAL's
// hits the default level takes eight times as long, for a file that is a fifth smaller.
constexpr int kLz4Level = -255;
constexpr size_t kMinSharedRows = 256;  // Fewer rows are copied at once.
constexpr unsigned kMaxEncodingThreads = 8;

void RequireEncoded(ArrowErrorCode code) {
  if (code == ENOMEM) throw std::bad_alloc();
  if (code != NANOARROW_OK) throw std::system_error(code, std::generic_category(), "cannot encode an Arrow file");
}

std::string_view BytesIn(const nanoarrow::UniqueBuffer& buffer) {
  return {reinterpret_cast<const char*>(buffer->data), static_cast<size_t>(buffer->size_bytes)};
}

nanoarrow::ipc::UniqueEncoder NewEncoder() {
  nanoarrow::ipc::UniqueEncoder encoder;
  RequireEncoded(ArrowIpcEncoderInit(encoder.get()));
  RequireEncoded(
      ArrowIpcEncoderSetCompression(encoder.get(), NANOARROW_IPC_COMPRESSION_TYPE_LZ4_FRAME, kLz4Level, nullptr));
  return encoder;
}

nanoarrow::UniqueSchema SchemaFor(std::span<const OutputColumn> columns) {
  nanoarrow::UniqueSchema schema;
  ArrowSchemaInit(schema.get());
  RequireEncoded(ArrowSchemaSetTypeStruct(schema.get(), std::ssize(columns)));
  for (size_t i = 0; i < columns.size(); ++i) {
    const auto& [column, labels, blank, unit, uniform] = columns[i];
    ArrowSchema* field = schema->children[i];
    const ArrowType type = labels.empty() ? kArrowTypes.at(static_cast<size_t>(column.type)) : NANOARROW_TYPE_STRING;
    RequireEncoded(ArrowSchemaSetType(field, type));
    RequireEncoded(ArrowSchemaSetName(field, std::string(column.name).c_str()));
    if (unit.empty()) continue;
    nanoarrow::UniqueBuffer metadata;
    RequireEncoded(ArrowMetadataBuilderInit(metadata.get(), nullptr));
    RequireEncoded(ArrowMetadataBuilderAppend(metadata.get(), ArrowCharView("unit"), {unit.data(), std::ssize(unit)}));
    RequireEncoded(ArrowSchemaSetMetadata(field, BytesIn(metadata).data()));
  }
  return schema;
}

bool HoldsPlainNumbers(const OutputColumn& output) {
  if (output.blank || !output.labels.empty()) return false;
  return !output.names_event() || (output.uniform && output.column.values<uint64_t>().front() != kNoEvent);
}

// Collects the rows of one record batch, and encodes them. Its buffers serve batch after batch.
class RecordBatch {
 public:
  explicit RecordBatch(const ArrowSchema* schema) {
    RequireEncoded(ArrowArrayInitFromSchema(array_.get(), schema, nullptr));
    RequireEncoded(ArrowArrayViewInitFromSchema(view_.get(), schema, nullptr));
    RequireEncoded(ArrowArrayStartAppending(array_.get()));
  }

  size_t rows() const { return rows_; }
  std::string_view header() const { return BytesIn(header_); }
  std::string_view body() const { return BytesIn(body_); }

  void Add(std::span<const OutputColumn> columns, size_t first, size_t count) {
    CopyShared();
    for (size_t i = 0; i < columns.size(); ++i) AddTo(array_->children[i], columns[i], first, count);
    rows_ += count;
  }

  // Leaves the copying to Encode, and so to another thread. The columns hold plain numbers, without nulls.
  void AddShared(std::span<const OutputColumn> columns, size_t first, size_t count, std::shared_ptr<const void> owner) {
    SharedRows& shared = shared_.emplace_back(SharedRows{count, std::move(owner)});
    for (const OutputColumn& output : columns) {
      const size_t size = SizeOf(output.column.type);
      SharedColumn& column =
          shared.columns.emplace_back(SharedColumn{output.column.bytes.subspan(first * size, count * size)});
      if (!output.uniform) continue;
      column.values = {};
      std::memcpy(column.repeated.data(), output.column.bytes.data(), size);
    }
    rows_ += count;
  }

  // Turns the rows into a header and a body, and forgets them.
  void Encode() {
    CopyShared();
    array_->length = static_cast<int64_t>(std::exchange(rows_, 0));
    RequireEncoded(ArrowArrayFinishBuildingDefault(array_.get(), nullptr));
    RequireEncoded(ArrowArrayViewSetArray(view_.get(), array_.get(), nullptr));
    header_->size_bytes = body_->size_bytes = 0;
    RequireEncoded(ArrowIpcEncoderEncodeSimpleRecordBatch(encoder_.get(), view_.get(), body_.get(), nullptr));
    RequireEncoded(ArrowIpcEncoderFinalizeBuffer(encoder_.get(), /*encapsulate=*/1, header_.get()));
    array_->length = 0;
    for (ArrowArray* column : std::span(array_->children, array_->n_children)) {
      column->length = column->null_count = 0;
      ArrowBitmapReset(ArrowArrayValidityBitmap(column));
      for (int64_t buffer = 1; buffer < column->n_buffers; ++buffer) ArrowArrayBuffer(column, buffer)->size_bytes = 0;
    }
    RequireEncoded(ArrowArrayStartAppending(array_.get()));
  }

 private:
  struct SharedColumn {
    std::span<const std::byte> values;  // A uniform column has none, and its one value in `repeated`.
    std::array<std::byte, sizeof(uint64_t)> repeated{};
  };
  struct SharedRows {
    size_t count;
    std::shared_ptr<const void> owner;
    std::vector<SharedColumn> columns;
  };

  void CopyShared() {
    for (const SharedRows& rows : shared_) {
      for (size_t i = 0; i < rows.columns.size(); ++i) {
        ArrowArray* array = array_->children[i];
        const SharedColumn& column = rows.columns[i];
        const auto size = static_cast<size_t>(view_->children[i]->layout.element_size_bits[1] / 8);
        const std::span<std::byte> to = Extend(array, rows.count, size);
        if (!column.values.empty()) {
          std::memcpy(to.data(), column.values.data(), to.size());
          continue;
        }
        std::memcpy(to.data(), column.repeated.data(), size);
        for (size_t filled = size; filled < to.size(); filled *= 2)
          std::memcpy(to.data() + filled, to.data(), std::min(filled, to.size() - filled));
      }
    }
    shared_.clear();
  }

  // Adds rows that are not null to a column of numbers, and returns the place for their values.
  static std::span<std::byte> Extend(ArrowArray* array, size_t count, size_t value_bytes) {
    ArrowBuffer* buffer = ArrowArrayBuffer(array, 1);
    const auto bytes = static_cast<int64_t>(count * value_bytes);
    RequireEncoded(ArrowBufferReserve(buffer, bytes));
    // A column has a bitmap only from its first null on.
    if (array->null_count > 0)
      RequireEncoded(ArrowBitmapAppend(ArrowArrayValidityBitmap(array), 1, static_cast<int64_t>(count)));
    array->length += static_cast<int64_t>(count);
    buffer->size_bytes += bytes;
    return std::as_writable_bytes(std::span(buffer->data, buffer->size_bytes).last(bytes));
  }

  static void AddTo(ArrowArray* array, const OutputColumn& output, size_t first, size_t count) {
    const Column& column = output.column;
    if (output.blank) return RequireEncoded(ArrowArrayAppendNull(array, static_cast<int64_t>(count)));
    if (!output.labels.empty()) return AddLabels(array, output, first, count);
    if (output.names_event()) {
      const std::span<const uint64_t> numbers = column.values<uint64_t>().subspan(first, count);
      if (std::ranges::find(numbers, kNoEvent) != numbers.end()) {
        for (const uint64_t number : numbers)
          RequireEncoded(number == kNoEvent ? ArrowArrayAppendNull(array, 1) : ArrowArrayAppendUInt(array, number));
        return;
      }
    }
    const std::span<std::byte> to = Extend(array, count, SizeOf(column.type));
    std::memcpy(to.data(), column.bytes.data() + first * SizeOf(column.type), to.size());
  }

  static void AddLabels(ArrowArray* array, const OutputColumn& output, size_t first, size_t count) {
    VisitType(output.column.type, [&]<class T>(T /*zero*/) {
      for (const T value : output.column.values<T>().subspan(first, count)) {
        const auto index = static_cast<size_t>(+value);
        RequireEncoded(index < output.labels.size()
                           ? ArrowArrayAppendString(array, ArrowCharView(output.labels[index].c_str()))
                           : ArrowArrayAppendNull(array, 1));
      }
    });
  }

  size_t rows_ = 0;
  std::vector<SharedRows> shared_;  // These rows come after those in the array.
  nanoarrow::UniqueArray array_;
  nanoarrow::UniqueArrayView view_;
  nanoarrow::ipc::UniqueEncoder encoder_ = NewEncoder();
  nanoarrow::UniqueBuffer header_;
  nanoarrow::UniqueBuffer body_;
};

class ArrowWriter : public TableWriter {
 public:
  ArrowWriter(const std::filesystem::path& path, bool append)
      : file_(path, append), blocks_(path.string() + ".blocks.part", append), size_(file_.earlier_bytes()) {}
  ArrowWriter(const ArrowWriter&) = delete;
  ArrowWriter& operator=(const ArrowWriter&) = delete;
  ~ArrowWriter() override {
    for (const Encoding& encoding : encodings_) encoding.written.wait();
    std::error_code ignored;
    std::filesystem::remove(blocks_.path(), ignored);
  }

  void Append(size_t rows, std::span<const OutputColumn> columns) override { AppendShared(rows, columns, nullptr); }

  void AppendShared(size_t rows, std::span<const OutputColumn> columns,
                    const std::shared_ptr<const void>& owner) override {
    if (types_.empty()) Start(columns);
    for (size_t i = 0; i < columns.size(); ++i) {
      const Column& column = columns[i].column;
      if (column.type == types_[i]) continue;
      RefuseChangeOfType(
          fmt::format("column {} changes from {} to {}", column.name, NameOf(types_[i]), NameOf(column.type)),
          "an Arrow column");
    }
    const bool shares = owner != nullptr && rows >= kMinSharedRows && std::ranges::all_of(columns, HoldsPlainNumbers);
    for (size_t first = 0, count = 0; first < rows; first += count) {
      if (!filling_) filling_ = FreeBatch();
      count = std::min(rows - first, kRecordBatchRows - filling_->rows());
      shares ? filling_->AddShared(columns, first, count, owner) : filling_->Add(columns, first, count);
      if (filling_->rows() == kRecordBatchRows) StartEncoding();
    }
  }

  void Flush() override {
    if (filling_) StartEncoding();
    if (!encodings_.empty()) encodings_.back().written.get();
    file_.Flush();
    blocks_.Flush();
  }

  void Close() override {
    if (types_.empty()) Start({});
    Flush();
    const std::string blocks = InputFile(blocks_.path()).Read(std::filesystem::file_size(blocks_.path()));
    nanoarrow::ipc::UniqueFooter footer;
    RequireEncoded(ArrowSchemaDeepCopy(schema_.get(), &footer->schema));
    RequireEncoded(ArrowBufferAppend(&footer->record_batch_blocks, blocks.data(), std::ssize(blocks)));
    nanoarrow::UniqueBuffer bytes;
    RequireEncoded(ArrowIpcEncoderEncodeFooter(encoder_.get(), footer.get(), nullptr));
    RequireEncoded(ArrowIpcEncoderFinalizeBuffer(encoder_.get(), /*encapsulate=*/0, bytes.get()));
    RequireEncoded(ArrowBufferAppendInt32(bytes.get(), static_cast<int32_t>(bytes->size_bytes)));
    constexpr std::string_view kEndOfStream("\xFF\xFF\xFF\xFF\0\0\0\0", 8);
    for (const std::string_view part : {kEndOfStream, BytesIn(bytes), kArrowMagic}) file_.Write(part);
    file_.Close();
    std::filesystem::remove(blocks_.path());
  }

 private:
  struct Encoding {
    std::unique_ptr<RecordBatch> batch;
    std::shared_future<void> written;
  };

  void Start(std::span<const OutputColumn> columns) {
    schema_ = SchemaFor(columns);
    for (const OutputColumn& output : columns) types_.push_back(output.column.type);
    nanoarrow::UniqueBuffer message;
    RequireEncoded(ArrowIpcEncoderEncodeSchema(encoder_.get(), schema_.get(), nullptr));
    RequireEncoded(ArrowIpcEncoderFinalizeBuffer(encoder_.get(), /*encapsulate=*/1, message.get()));
    std::string start(kArrowMagic);
    start.resize(kArrowPaddedMagicBytes);
    start += BytesIn(message);
    if (size_ == 0) {
      file_.Write(start);
      size_ = start.size();
    } else if (InputFile(file_.path()).Read(start.size()) != start) {
      RefuseChangeOfType("a column changes its type", "an Arrow column");
    }
  }

  std::unique_ptr<RecordBatch> FreeBatch() {
    const auto is_written = [](const Encoding& encoding) {
      return encoding.written.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    };
    if (encodings_.empty() || (encodings_.size() < max_encodings_ && !is_written(encodings_.front())))
      return std::make_unique<RecordBatch>(schema_.get());
    encodings_.front().written.get();
    std::unique_ptr<RecordBatch> batch = std::move(encodings_.front().batch);
    encodings_.pop_front();
    return batch;
  }

  // Each batch waits for the one before it to be written, and so has the files to itself. It also passes on its
  // failure.
  void StartEncoding() {
    const auto encode = [this](RecordBatch* batch, std::shared_future<void> before) {
      batch->Encode();
      if (before.valid()) std::exchange(before, {}).get();
      Write(*batch);
    };
    auto written = std::async(std::launch::async, encode, filling_.get(),
                              encodings_.empty() ? std::shared_future<void>() : encodings_.back().written);
    encodings_.push_back({std::move(filling_), written.share()});
  }

  void Write(const RecordBatch& batch) {
    ArrowIpcFileBlock block;
    std::memset(&block, 0, sizeof block);  // Its padding goes into the footer too.
    block.offset = static_cast<int64_t>(size_);
    block.metadata_length = static_cast<int32_t>(batch.header().size());
    block.body_length = std::ssize(batch.body());
    blocks_.Write(AsText(std::as_bytes(std::span(&block, 1))));
    file_.Write(batch.header());
    file_.Write(batch.body());
    size_ += batch.header().size() + batch.body().size();
  }

  OutputFile file_;
  OutputFile blocks_;  // The places of the record batches wait in this file for the footer.
  uint64_t size_;
  nanoarrow::UniqueSchema schema_;
  nanoarrow::ipc::UniqueEncoder encoder_ = NewEncoder();
  std::vector<Type> types_;
  std::unique_ptr<RecordBatch> filling_;
  std::deque<Encoding> encodings_;
  const size_t max_encodings_ = std::clamp(std::thread::hardware_concurrency(), 2U, kMaxEncodingThreads);
};

}  // namespace

std::unique_ptr<TableWriter> MakeArrowWriter(const std::filesystem::path& path, bool append) {
  return std::make_unique<ArrowWriter>(path, append);
}

}  // namespace levee::client
