// The error table against the manual's page and the wire contract.
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "kernels/errors/error_record.h"
#include "tests/support/environment.h"

namespace levee::testing {
namespace {

constexpr std::string_view kHeading = "## Kinds\n";

std::string KindsAsMarkdown() {
  std::string text(kHeading);
  std::optional<std::string_view> pipeline;
  for (const ErrorInfo& info : ErrorTable()) {
    if (pipeline != info.pipeline) {
      text += "\n### " + (info.pipeline.empty() ? "Any pipeline" : "`" + std::string(info.pipeline) + "`") + "\n\n";
      text += "| Kind | Stage | Severity | What was wrong | What is lost | Fields | What to do |\n";
      text += "|---|---|---|---|---|---|---|\n";
    }
    pipeline = info.pipeline;
    text += "| " + std::to_string(static_cast<int>(info.kind)) + " `" + std::string(info.name) + "` |";
    for (const auto cell : {info.stage, NameOf(info.severity), info.meaning, info.loss, info.fields, info.advice}) {
      text += " " + std::string(cell) + " |";
    }
    text += "\n";
  }
  return text;
}

TEST(ErrorTable, IsWhatTheManualSays) {
  const std::filesystem::path page = SourceDir() / "docs/errors.md";
  const std::string text = ReadFile(page);
  const std::string expected = text.substr(0, text.find(kHeading)) + KindsAsMarkdown();
  if (std::getenv("LEVEE_UPDATE_DOCS") != nullptr) std::ofstream(page) << expected;
  EXPECT_EQ(ReadFile(page), expected) << "Run this test with LEVEE_UPDATE_DOCS=1 to rewrite the page.";
}

TEST(ErrorTable, IsWhatTheProtoSays) {
  const std::string proto = ReadFile(SourceDir() / "proto/levee/v1/error_kind.proto");
  for (const ErrorInfo& info : ErrorTable()) {
    std::string name(info.name);
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
    EXPECT_THAT(proto,
                ::testing::HasSubstr("ERROR_KIND_" + name + " = " + std::to_string(static_cast<int>(info.kind)) + ";"));
  }
}

TEST(ErrorTable, HasEachNumberAndNameOnce) {
  for (const ErrorInfo& info : ErrorTable()) {
    EXPECT_EQ(FindError(info.kind), &info);
    EXPECT_EQ(FindError(info.name), &info);
    EXPECT_LT(static_cast<int>(info.kind), kErrorKindLimit);
  }
}

}  // namespace
}  // namespace levee::testing
