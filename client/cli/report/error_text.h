// An error in words.
#pragma once

#include <string>

#include "client/cli/commands.h"
#include "client/library/result.h"
#include "kernels/errors/error_record.h"

namespace levee::client {

// A record that was made in this process, in the form that an answer has.
EventError ErrorOf(const ErrorRecord& record);

// "run 1, lumi 2, event 3", or "event 3" for an input that has no runs.
std::string EventText(const EventId& id);

// "FED 610, tower 3" or "sector 4, row 7": the part of the detector. Empty if the error names none.
std::string PartText(const EventError& error);

// The part, the place within it, the offset, and the value and limit.
std::string DetailText(const EventError& error);

// The kind, and that.
std::string LineOf(const EventError& error);

// What was wrong with a file, what it cost, and what to do.
std::string FaultText(const FileFault& fault, const std::string& path);

// For an input of `events` events, of which none was chosen.
std::string NoSuchEventText(const EventChoice& choice, uint64_t events);

// Says that the results of an incomplete job were kept away from the earlier ones in `asked_for`.
std::string IncompleteText(const std::string& asked_for, const std::string& written);

// `purpose` is such as "to read a.raw".
std::string NoMemoryText(const std::string& purpose);

}  // namespace levee::client
