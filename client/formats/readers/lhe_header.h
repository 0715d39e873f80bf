// Cuts the header of an LHE file down to the lines that bear on a matrix element. What they mean is the server's to
// say.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace levee::client {

class LheHeader {
 public:
  // These elements of the header are of interest.
  static constexpr std::array<std::string_view, 5> kElements{"slha", "MG5ProcCard", "MGProcCard", "MGRunCard",
                                                             "madspin"};

  // Takes the text of the whole of one of kElements.
  void Add(std::string_view element, std::string_view text);

  // card() and commands() are the values of the options lhe_card and lhe_commands.
  const std::string& card() const { return card_; }
  std::string commands() const { return has_process_ ? commands_ : madgraph4_commands_ + commands_; }

  // Returns a <header> that gives this card and these commands again.
  static std::string TextOf(std::string_view card, std::string_view commands);

 private:
  void AddCard(std::string_view text);
  void AddCommands(std::string_view text);
  void AddMadGraph4Card(std::string_view text);
  void AddRunCard(std::string_view text);

  std::string card_;
  std::string commands_;
  // MadGraph 5 writes its processes in the older form too. That form counts only if <MG5ProcCard> has no process.
  std::string madgraph4_commands_;
  bool has_process_ = false;
};

}  // namespace levee::client
