// Reads an Arrow IPC file from its start, as the stream that it holds. So it may be gzipped, or come through a pipe.
#include <fmt/format.h>
#include <nanoarrow/nanoarrow_ipc.hpp>

#include <algorithm>
#include <charconv>
#include <exception>
#include <span>
#include <utility>

#include "client/formats/columnar/arrow_types.h"
#include "client/formats/columnar/table_text.h"
#include "client/formats/tables/text_writer.h"
#include "common/invalid_input.h"
#include "common/text/numbers.h"

namespace levee::client {
namespace {

template <class T>
void AppendNumber(std::string& text, T value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

bool HoldsText(ArrowType type) {
  return type == NANOARROW_TYPE_STRING || type == NANOARROW_TYPE_LARGE_STRING || type == NANOARROW_TYPE_STRING_VIEW;
}

void AppendCell(std::string& text, const ArrowArrayView* column, int64_t row) {
  if (ArrowArrayViewIsNull(column, row) != 0) return;
  if (column->dictionary != nullptr)
    return AppendCell(text, column->dictionary, ArrowArrayViewGetIntUnsafe(column, row));
  if (HoldsText(column->storage_type)) {
    const ArrowStringView label = ArrowArrayViewGetStringUnsafe(column, row);
    text += CsvCell({label.data, static_cast<size_t>(label.size_bytes)});
    return;
  }
  switch (column->storage_type) {
    case NANOARROW_TYPE_FLOAT: return AppendNumber(text, column->buffer_views[1].data.as_float[column->offset + row]);
    case NANOARROW_TYPE_DOUBLE: return AppendNumber(text, ArrowArrayViewGetDoubleUnsafe(column, row));
    case NANOARROW_TYPE_UINT64: return AppendNumber(text, ArrowArrayViewGetUIntUnsafe(column, row));
    default: return AppendNumber(text, ArrowArrayViewGetIntUnsafe(column, row));
  }
}

// The format puts every buffer at a multiple of 8 bytes, and nanoarrow takes that on trust.
bool IsAligned(const ArrowArrayView* array) {
  const auto aligned = [](const ArrowBufferView& buffer) {
    return buffer.size_bytes == 0 || reinterpret_cast<uintptr_t>(buffer.data.data) % alignof(uint64_t) == 0;
  };
  return std::ranges::all_of(array->buffer_views, aligned) &&
         std::ranges::all_of(std::span(array->children, array->n_children), IsAligned) &&
         (array->dictionary == nullptr || IsAligned(array->dictionary));
}

class ArrowRows : public TableText {
 public:
  explicit ArrowRows(InputFile file) : file_(std::move(file)) {
    file_.Skip(kArrowPaddedMagicBytes);
    ArrowIpcInputStream input{ReadBytes, [](ArrowIpcInputStream* stream) { stream->release = nullptr; }, this};
    Require(ArrowIpcArrayStreamReaderInit(stream_.get(), &input, nullptr));
    nanoarrow::UniqueSchema schema;
    Require(ArrowArrayStreamGetSchema(stream_.get(), schema.get(), &error_));
    Require(ArrowArrayViewInitFromSchema(view_.get(), schema.get(), &error_));
    if (schema->n_children == 0 || std::cmp_greater(schema->n_children, kMaxTableColumns))
      throw InvalidInput(fmt::format("{} does not have 1 to {} columns", file_.path(), kMaxTableColumns));
    for (int64_t i = 0; i < schema->n_children; ++i) {
      const std::string_view name = schema->children[i]->name == nullptr ? "" : schema->children[i]->name;
      RequirePlain(name, view_->children[i]);
      header_ += CsvCell(name) + (i + 1 < schema->n_children ? "," : "\n");
    }
  }

  std::string Read() override {
    if (!header_.empty()) return std::exchange(header_, {});
    while (row_ == rows_) {
      if (!NextBatch()) return {};
    }
    std::string text;
    for (const int64_t end = std::min<int64_t>(rows_, row_ + kRowsPerRead); row_ < end; ++row_) {
      for (const ArrowArrayView* column : std::span(view_->children, view_->n_children)) {
        AppendCell(text, column, row_);
        text += ',';
      }
      text.back() = '\n';
    }
    return text;
  }

 private:
  // An exception must not pass through the library, which is written in C.
  static ArrowErrorCode ReadBytes(ArrowIpcInputStream* stream, uint8_t* to, int64_t size, int64_t* got,
                                  ArrowError* /*error*/) {
    auto& self = *static_cast<ArrowRows*>(stream->private_data);
    try {
      *got = static_cast<int64_t>(self.file_.ReadInto(reinterpret_cast<char*>(to), static_cast<size_t>(size)));
      // A whole file has a mark at the end of its stream, so the reader never comes to the end of the file.
      if (*got < size) throw InvalidInput(self.file_.path() + " ends early; copy the file again");
      return NANOARROW_OK;
    } catch (...) {
      self.failure_ = std::current_exception();
      return EIO;
    }
  }

  void Require(ArrowErrorCode code) const {
    if (failure_) std::rethrow_exception(failure_);
    if (code == NANOARROW_OK) return;
    if (code == ENOMEM) throw InvalidInput(file_.path() + " is damaged, or has a record batch of more than 1 GiB");
    throw InvalidInput(fmt::format("cannot read the Arrow file {}: {}", file_.path(), Printable(error_.message)));
  }

  void RequirePlain(std::string_view name, const ArrowArrayView* column) const {
    const ArrowType type = (column->dictionary != nullptr ? column->dictionary : column)->storage_type;
    if (HoldsText(type) || type == NANOARROW_TYPE_BOOL || std::ranges::count(kArrowTypes, type) > 0) return;
    throw InvalidInput(fmt::format("the column {} of {} has the type {}, but a table holds only numbers and text",
                                   Quoted(name), file_.path(), ArrowTypeString(type)));
  }

  bool NextBatch() {
    if (ended_) return false;
    batch_.reset();
    Require(ArrowArrayStreamGetNext(stream_.get(), batch_.get(), &error_));
    ended_ = batch_->release == nullptr;
    if (ended_) return false;
    Require(ArrowArrayViewSetArray(view_.get(), batch_.get(), &error_));
    if (!IsAligned(view_.get()))
      throw InvalidInput(file_.path() + " is damaged: a column starts at an impossible place");
    row_ = 0;
    rows_ = batch_->length;
    return true;
  }

  InputFile file_;
  std::exception_ptr failure_;
  ArrowError error_{};
  nanoarrow::UniqueArrayStream stream_;
  nanoarrow::UniqueArray batch_;
  nanoarrow::UniqueArrayView view_;
  std::string header_;
  int64_t row_ = 0;
  int64_t rows_ = 0;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<TableText> OpenArrowRows(InputFile file) { return std::make_unique<ArrowRows>(std::move(file)); }

}  // namespace levee::client
