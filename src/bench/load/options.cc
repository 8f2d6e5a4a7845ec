#include "bench/load/options.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"

namespace drover::load {
namespace {

struct NumberOption {
  std::string_view name;
  uint32_t Options::* value;
  std::string_view meaning;
};

constexpr NumberOption kNumberOptions[] = {
    {"--nodes", &Options::nodes, "nodes of 8 GPUs, each with its own connection"},
    {"--jobs", &Options::jobs, "pending jobs of `queue`, and all jobs of `soak`"},
    {"--users", &Options::users, "users, each with a connection"},
    {"--seconds", &Options::seconds, "length of `throughput`, `latency` and `flood`"},
    {"--queued", &Options::queued, "pending jobs of `latency` and `flood`"},
    {"--watchers", &Options::watchers, "clients that run `squeue -u` once a second"},
    {"--flood", &Options::flood, "connections of the user who floods"},
    {"--submitters", &Options::submitters, "most submissions under way"},
    {"--ahead", &Options::ahead, "most unfinished jobs in `throughput` and `soak`"},
    {"--run-ms", &Options::run_ms, "how long each of those runs"},
    {"--min-job-age", &Options::min_job_age, "MinJobAge"},
    {"--seed", &Options::seed, "of the users' habits"},
};

Status SetOption(const std::string& word, Options& options) {
  const size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  const std::string value = equals == std::string::npos ? "" : word.substr(equals + 1);
  const auto* number = std::ranges::find(kNumberOptions, name, &NumberOption::name);
  if (word == "--keep") {
    options.keep = true;
  } else if (name == "--folder" && !value.empty()) {
    options.folder = std::filesystem::absolute(value);
  } else if (number != std::end(kNumberOptions)) {
    const Result<uint32_t> parsed = ParseUint32(value);
    if (!parsed.ok() || *parsed == 0) return Fail("{} needs a number above 0", name);
    options.*number->value = *parsed;
  } else {
    return Fail("{} is no option", Quoted(word));
  }
  return {};
}

}  // namespace

Result<Options> ParseOptions(const std::vector<std::string>& words) {
  Options options;
  for (const std::string& word : words) {
    if (word.starts_with('-')) {
      RETURN_IF_ERROR(SetOption(word, options));
    } else if (options.bin.empty() && !word.empty()) {
      options.bin = std::filesystem::absolute(word);
    } else {
      options.parts.push_back(word);
    }
  }
  if (options.bin.empty()) return Fail("give the folder of the commands, such as build/bin");
  return options;
}

std::string DescribeOptions() {
  const Options defaults;
  std::string text;
  for (const NumberOption& option : kNumberOptions) {
    text += fmt::format("  {:<20}{}\n", fmt::format("{}={}", option.name, defaults.*option.value),
                        option.meaning);
  }
  text += fmt::format("  {:<20}where to make the cluster's folder: on a real disk\n",
                      "--folder=" + defaults.folder);
  return text + fmt::format("  {:<20}leave that folder behind\n", "--keep");
}

}  // namespace drover::load
