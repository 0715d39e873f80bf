// The client's checks of a server's answer. Whatever passes them is read to its last byte.
#include "client/library/internal/response.h"

#include <algorithm>
#include <array>

#include "levee/v1/levee.pb.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) try {
  v1::ProcessResponse head;
  const google::protobuf::LogSilencer silencer;
  if (!head.ParseFromArray(input.data(), static_cast<int>(input.size()))) return;
  client::Block data(head.data().size());
  std::ranges::copy(std::as_bytes(std::span(head.data())), data.data.get());
  const auto response = std::make_shared<const client::Response>(head, std::move(data), head.event_count());
  for (uint32_t event = 0; event < head.event_count(); ++event) {
    const client::Result result({}, response, event);
    Require(!NameOf(result.status()).empty(), "a status has a name");
    Require(result.errors().size() == result.table("errors").rows, "an error for each row");
    for (const client::Table& table : result.tables()) {
      for (const client::Column& column : table.columns) {
        Require(AsText(column.bytes).size() == table.rows * SizeOf(column.type), "a value for each row");
      }
    }
  }
} catch (const client::CallError& error) {
  Require(*error.what() != '\0', "a refusal gives its cause");
}

std::vector<std::string> Seeds() {
  v1::ProcessResponse response;
  response.set_event_count(2);
  response.set_data(AsText(std::array<uint32_t, 6>{0, 1, 2, 0, 1, 2}));
  for (const char* name : {"events", "errors"}) {
    v1::Table& table = *response.add_tables();
    table.set_name(name);
    table.set_rows(2);
    table.mutable_offsets()->set_size(12);
    for (const char* column_name : {"status", "n_errors", "kind", "fed"}) {
      v1::Column& column = *table.add_columns();
      column.set_name(column_name);
      column.set_type(v1::DATA_TYPE_UINT32);
      column.mutable_values()->set_offset(16);
      column.mutable_values()->set_size(8);
      column.add_labels()->set_name("label");
    }
  }
  return {response.SerializeAsString()};
}

}  // namespace levee::fuzz
