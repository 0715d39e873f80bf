#include "server/transport/kserve/model.h"

#include <google/protobuf/text_format.h>

#include <array>

namespace levee::triton {
namespace {

constexpr int64_t kAnyLength = -1;

inference::DataType TypeOf(v1::DataType type) {
  using namespace inference;  // NOLINT(google-build-using-namespace)
  constexpr std::array kTypes{TYPE_INVALID, TYPE_UINT8, TYPE_UINT16, TYPE_UINT32, TYPE_UINT64, TYPE_INT8,
                              TYPE_INT16,   TYPE_INT32, TYPE_INT64,  TYPE_FP32,   TYPE_FP64};
  return kTypes.at(type);
}

std::string_view NameOf(inference::DataType type) {
  return std::string_view{inference::DataType_Name(type)}.substr(std::string_view("TYPE_").size());
}

template <class Tensor>
Tensor& Fill(Tensor* tensor, const std::string& name, inference::DataType type) {
  tensor->set_name(name);
  tensor->set_data_type(type);
  tensor->add_dims(kAnyLength);
  return *tensor;
}

}  // namespace

inference::ModelConfig ModelOf(const v1::PipelineInfo& pipeline, const v1::DescribeResponse& description) {
  inference::ModelConfig model;
  model.set_name(pipeline.name());
  model.set_platform("levee");
  model.set_max_batch_size(0);  // Events differ in size, so they have no common batch dimension.
  Fill(model.add_input(), kRawInput, inference::TYPE_UINT8);
  Fill(model.add_input(), kOptionsInput, inference::TYPE_UINT8).set_optional(true);
  for (const auto* tables : {&description.common_tables(), &pipeline.tables()}) {
    for (const v1::TableInfo& table : *tables) {
      for (const v1::ColumnInfo& column : table.columns())
        Fill(model.add_output(), table.name() + "." + column.name(), TypeOf(column.type()));
      Fill(model.add_output(), table.name() + "." + std::string(kOffsetsColumn), inference::TYPE_UINT32);
    }
  }
  for (const v1::ColumnInfo& column : pipeline.event_columns())
    Fill(model.add_output(), "events." + column.name(), TypeOf(column.type()));
  for (const char* text : {kNoticesOutput, kHashOutput, kIntervalHashesOutput, kBuiltInOutput})
    Fill(model.add_output(), text, inference::TYPE_UINT8);
  return model;
}

inference::ModelMetadataResponse MetadataOf(const inference::ModelConfig& model) {
  inference::ModelMetadataResponse metadata;
  metadata.set_name(model.name());
  metadata.add_versions(kModelVersion);
  metadata.set_platform(model.platform());
  const auto describe = [](const auto& tensor, inference::ModelMetadataResponse::Tensor* described) {
    described->set_name(tensor.name());
    described->set_datatype(std::string(NameOf(tensor.data_type())));
    *described->mutable_shape() = tensor.dims();
  };
  for (const auto& input : model.input()) describe(input, metadata.add_inputs());
  for (const auto& output : model.output()) describe(output, metadata.add_outputs());
  return metadata;
}

std::string TextOf(const inference::ModelConfig& model) {
  std::string text;
  return google::protobuf::TextFormat::PrintToString(model, &text) ? text : std::string();
}

std::string_view DatatypeOf(v1::DataType type) { return NameOf(TypeOf(type)); }

}  // namespace levee::triton
