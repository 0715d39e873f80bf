// These functions put errors into words.
#pragma once

#include <string>

#include "client/cli/commands.h"
#include "client/library/result.h"
#include "kernels/errors/error_record.h"

namespace levee::client {

// Converts a record that was made in this process to the form that an answer has.
EventError ErrorOf(const ErrorRecord& record);

// Returns "run 1, lumi 2, event 3", or "event 3" for an input that has no runs.
std::string EventText(const EventId& id);

// Names the part of the detector, as "FED 610, tower 3" or "sector 4, row 7". The text is empty if the error names
// none.
std::string PartText(const EventError& error);

// Gives the part, the place within it, the offset, and the value and limit.
std::string DetailText(const EventError& error);

// Gives the kind, followed by DetailText.
std::string LineOf(const EventError& error);

// Says what was wrong with a file, what it cost, and what to do.
std::string FaultText(const FileFault& fault, const std::string& path);

// Says that none of the `events` events of the input matches the choice.
std::string NoSuchEventText(const EventChoice& choice, uint64_t events);

// Says that the results of an incomplete job were kept away from the earlier ones in `asked_for`.
std::string IncompleteText(const std::string& asked_for, const std::string& written);

// `purpose` is a phrase such as "to read a.raw".
std::string NoMemoryText(const std::string& purpose);

}  // namespace levee::client
