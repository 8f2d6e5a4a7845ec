// Running the programs that fetch, unpack and pack images.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace drover {

struct Tool {
  std::string program;
  std::string package;  // Debian's. Empty for a program that the user has chosen.
};

struct ToolCall {
  Tool tool;
  std::vector<std::string> arguments;
  // The job's. A packaged tool gets only what says where proxies, certificates and libraries are.
  std::vector<std::string> environment;
  std::vector<std::string> extra_environment;
  std::string input;
  std::vector<int> kept;  // Descriptors that it inherits, under the same numbers.
  // If set, the kernel lets it write only beneath this folder, where the kernel has Landlock.
  std::string fence;
  int warning_status = 0;         // An exit status that is no failure, unless the disk is full.
  std::function<void()> on_wait;  // Called a few times a second while it runs.
};

// Returns its standard output. The error is kNotFound if the tool is not installed, and otherwise
// has the end of its standard error, or says that the disk is full. It dies with this process.
Result<std::string> RunTool(const ToolCall& call);
// The path, or the error that RunTool would give.
Result<std::string> FindTool(const Tool& tool, const std::vector<std::string>& environment);

bool SaysDiskIsFull(const Error& error);

// The value in NAME=VALUE entries, or an empty one.
std::string VariableOf(const std::vector<std::string>& environment, std::string_view name);

// A file without a name, and a name by which a tool that keeps a descriptor can open it.
Result<Fd> FileInMemory(std::string_view bytes);
std::string PathOfDescriptor(const Fd& file);

}  // namespace drover
