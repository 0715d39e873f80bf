#include "client/cli/report/error_text.h"

#include <fmt/format.h>

#include <vector>

#include "client/cli/report/terminal.h"

namespace levee::client {
namespace {

void Mention(std::vector<std::string>& parts, std::string_view name, int64_t value, int64_t absent) {
  if (value != absent) parts.push_back(fmt::format("{} {}", name, value));
}

}  // namespace

EventError ErrorOf(const ErrorRecord& record) {
  EventError error{.fed = record.fed,
                   .tower = record.tower,
                   .strip = record.strip,
                   .crystal = record.crystal,
                   .detid = record.detid,
                   .sector = record.sector,
                   .row = record.row,
                   .vertex = record.vertex,
                   .parameter = record.parameter,
                   .offset = record.offset,
                   .value = record.value,
                   .limit = record.limit,
                   .recovered = record.recovered != 0};
  if (const ErrorInfo* info = FindError(record.kind)) {
    error.kind = info->name;
    error.severity = NameOf(info->severity);
    error.stage = info->stage;
  }
  return error;
}

std::string EventText(const EventId& id) {
  if (id.run == 0 && id.lumi == 0) return fmt::format("event {}", id.event);
  return fmt::format("run {}, lumi {}, event {}", id.run, id.lumi, id.event);
}

std::string PartText(const EventError& error) {
  std::vector<std::string> parts;
  Mention(parts, "FED", error.fed, 0);
  Mention(parts, "tower", error.tower, 0);
  Mention(parts, "sector", error.sector, -1);
  Mention(parts, "row", error.row, -1);
  return Joined(parts);
}

std::string DetailText(const EventError& error) {
  std::vector<std::string> parts{PartText(error)};
  Mention(parts, "strip", error.strip, 0);
  Mention(parts, "crystal", error.crystal, 0);
  Mention(parts, "detid", error.detid, 0);
  Mention(parts, "vertex", error.vertex, -1);
  Mention(parts, "parameter", error.parameter, -1);
  Mention(parts, "offset", error.offset, -1);
  if (error.value != 0 || error.limit != 0) parts.push_back(fmt::format("value {}", error.value));
  Mention(parts, "limit", error.limit, 0);
  if (error.recovered) parts.emplace_back("recovered");
  return Joined(parts);
}

std::string LineOf(const EventError& error) { return fmt::format("{}: {}", error.kind, DetailText(error)); }

std::string FaultText(const FileFault& fault, const std::string& path) {
  const ErrorInfo& info = *FindError(fault.record.kind);
  return fmt::format("{}{}: {} ({}). Lost: {}. {}", path, fault.id ? ", " + EventText(*fault.id) : "", info.meaning,
                     LineOf(ErrorOf(fault.record)), info.loss, info.advice);
}

std::string NoSuchEventText(const EventChoice& choice, uint64_t events) {
  return fmt::format("there is no event{}{} among the {} of the input",
                     choice.event ? fmt::format(" {}", *choice.event) : "",
                     choice.run ? fmt::format(" of run {}", *choice.run) : "", Counted(events, "event"));
}

std::string NoMemoryText(const std::string& purpose) {
  return fmt::format("there is not enough memory {}; see ulimit -v and the limits of the batch slot", purpose);
}

std::string IncompleteText(const std::string& asked_for, const std::string& written) {
  return fmt::format(
      "the job is incomplete, so {} keeps its earlier results, and what there is of the new ones is in {}", asked_for,
      written);
}

}  // namespace levee::client
