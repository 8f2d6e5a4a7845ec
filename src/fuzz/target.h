// What a fuzz target is made of. docs/testing.md says how to run one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace drover::fuzz {

// One parser, or one way through several.
struct Case {
  std::string_view name;
  // Returns whether the input was accepted. A property that does not hold stops the process.
  bool (*run)(std::string_view input) = nullptr;
  // The seed corpus. A unit test holds each input to its list, so put here what a run has found.
  std::vector<std::string> accepted;
  std::vector<std::string> refused;
};

struct Target {
  std::vector<Case> cases;
  std::vector<std::string> words;  // The dictionary.

  // The first byte chooses the case, and the rest is its input.
  bool Run(std::string_view bytes) const;
  // Runs the seeds. Has a line for each that is not treated as listed, and for each bad word.
  std::vector<std::string> Faults() const;
};

struct NamedTarget {
  std::string_view name;
  Target (*make)() = nullptr;
};
std::vector<NamedTarget> AllTargets();

Target ConfigTarget();
Target DirectivesTarget();
Target HostsTarget();
Target ConstraintsTarget();
Target FormatsTarget();
Target PmiTarget();
Target LogTarget();
Target FramesTarget();
Target HttpTarget();
Target ImportsTarget();

// Whether a Status or Result is a success. A failure must say why.
bool Accepted(const auto& outcome) {
  CHECK(outcome.ok() || !outcome.error().message.empty());
  return outcome.ok();
}

// For a parser with a printer: what is printed must be read, and then be printed the same.
bool RoundTrips(std::string_view input, const auto& parse, const auto& print) {
  const auto value = parse(input);
  if (!Accepted(value)) return false;
  const std::string printed = print(*value);
  const auto again = parse(printed);
  CHECK(again.ok());
  CHECK(print(*again) == printed);
  return true;
}

// The same for a message that has an Encode() and a Decode().
template <class Message>
bool MessageRoundTrips(std::string_view input) {
  const auto decode = [](std::string_view bytes) -> Result<Message> {
    Message message;
    RETURN_IF_ERROR(Decode(bytes, message));
    return message;
  };
  return RoundTrips(input, decode, [](const Message& message) { return Encode(message); });
}

// Removes and returns what precedes the first newline.
std::string_view TakeLine(std::string_view& input);

}  // namespace drover::fuzz
