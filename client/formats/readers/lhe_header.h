// Cuts the header of an LHE file down to the lines that bear on a matrix element. What they mean is the server's to
// say.
#pragma once

#include <string>
#include <string_view>

namespace levee::client {

class LheHeader {
 public:
  // Whether an element of the header, such as "slha", is of interest.
  static bool IsRead(std::string_view element);

  // Takes the text of a whole element, for which IsRead holds.
  void Add(std::string_view element, std::string_view text);

  // These are the values of the options lhe_card and lhe_commands.
  const std::string& card() const { return card_; }
  const std::string& commands() const { return commands_; }

  // A <header> that gives this card and these commands again.
  static std::string TextOf(std::string_view card, std::string_view commands);

 private:
  void AddCard(std::string_view text);
  void AddCommands(std::string_view text);
  void AddRunCard(std::string_view text);

  std::string card_;
  std::string commands_;
};

}  // namespace levee::client
