// Which options and settings Drover honours, in Markdown.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/text.h"
#include "cli/common/help.h"
#include "cli/manual/manual.h"
#include "config/cgroup_conf.h"
#include "config/job_container_conf.h"
#include "config/settings.h"
#include "config/slurmdbd_conf.h"

namespace drover {
namespace {

constexpr size_t kPageWidth = 100;

// Names that share a verdict and a reason share a row.
using Rows = std::map<std::pair<std::string_view, std::string>, std::vector<std::string>>;

std::string Cell(std::string_view text) {
  std::string cell;
  for (const char c : text) {
    if (c == '|' || c == '*' || c == '<') cell += '\\';
    cell += c;
  }
  return cell;
}

std::string Paragraph(std::string_view lead, std::vector<std::string> names) {
  if (names.empty()) return "";
  std::sort(names.begin(), names.end());
  std::string text;
  std::string line(lead);
  for (const std::string& name : names) {
    if (line.size() + 1 + name.size() > kPageWidth) text += std::exchange(line, "") + '\n';
    line += (line.empty() ? "" : " ") + name;
  }
  return "\n" + text + line + '\n';
}

std::string Table(std::string_view heading, const Rows& rows) {
  if (rows.empty()) return "";
  std::string text = fmt::format("\n| {} | Support | Note |\n|---|---|---|\n", heading);
  for (const auto& [verdict, names] : rows) {
    text +=
        fmt::format("| {} | {} | {} |\n", Join(names, " "), verdict.first, Cell(verdict.second));
  }
  return text;
}

std::string OptionName(const OptionSpec& spec) {
  return spec.names.empty() ? fmt::format("`-{}`", spec.letter)
                            : fmt::format("`--{}`", ShownName(spec));
}

std::string OptionSection(std::string_view title, const std::vector<OptionSpec>& specs) {
  std::vector<std::string> honoured;
  Rows others;
  for (const OptionSpec& spec : specs) {
    if (spec.support != Support::kHonoured) {
      const std::string_view verdict = spec.support == Support::kHarmless ? "harmless" : "refused";
      others[{verdict, std::string(spec.help)}].push_back(OptionName(spec));
    } else if (spec.help.ends_with("are refused.")) {
      const std::string note =
          fmt::format("{}{}{}", spec.value, spec.value.empty() ? "" : ": ", spec.help);
      others[{"in part", note}].push_back(OptionName(spec));
    } else {
      honoured.push_back(OptionName(spec));
    }
  }
  return fmt::format("\n### {}\n{}{}", title, Paragraph("Honoured:", honoured),
                     Table("Option", others));
}

bool Has(const std::vector<OptionSpec>& specs, const OptionSpec& wanted) {
  return std::any_of(specs.begin(), specs.end(), [&](const OptionSpec& spec) {
    return spec.names == wanted.names && spec.help == wanted.help;
  });
}

std::string OptionSections(std::span<const Command* const> commands) {
  std::vector<OptionSpec> shared = kSalloc.options();
  for (const Command* other : {&kSbatch, &kSrun}) {
    const std::vector<OptionSpec> specs = other->options();
    std::erase_if(shared, [&](const OptionSpec& spec) { return !Has(specs, spec); });
  }
  std::string text = "\n## Options\n" + OptionSection("sbatch, srun and salloc alike", shared);
  for (const Command* command : commands) {
    std::vector<OptionSpec> specs = command->options();
    if (command == &kSbatch || command == &kSrun || command == &kSalloc) {
      std::erase_if(specs, [&](const OptionSpec& spec) { return Has(shared, spec); });
    }
    if (!command->name.starts_with("drover")) text += OptionSection(command->name, specs);
  }
  return text;
}

std::string SettingSection(std::string_view title, const std::vector<SettingSpec>& settings) {
  std::vector<std::string> honoured;
  std::vector<std::string> old_names;
  Rows others;
  for (const SettingSpec& setting : settings) {
    const std::string name = fmt::format("`{}`", setting.name);
    for (const std::string& old : SplitList(setting.old_names)) {
      old_names.push_back(fmt::format("`{}` ({})", old, setting.name));
    }
    if (setting.support == SettingSupport::kHonoured && setting.note.empty()) {
      honoured.push_back(name);
      continue;
    }
    static constexpr std::array<std::string_view, 4> kVerdicts = {"honoured", "harmless",
                                                                  "not in effect", "refused"};
    others[{kVerdicts[static_cast<size_t>(setting.support)], std::string(setting.note)}].push_back(
        name);
  }
  return fmt::format("\n### {}\n{}{}{}", title, Paragraph("Honoured:", honoured),
                     Table("Setting", others), Paragraph("Other spellings:", old_names));
}

}  // namespace

std::string CompatibilityTables(std::span<const Command* const> commands) {
  return OptionSections(commands) + "\n## slurm.conf\n" +
         SettingSection("The cluster", SettingsOf(SettingScope::kCluster)) +
         SettingSection("NodeName lines", SettingsOf(SettingScope::kNode)) +
         SettingSection("PartitionName lines", SettingsOf(SettingScope::kPartition)) +
         SettingSection("NodeSet lines", SettingsOf(SettingScope::kNodeSet)) +
         SettingSection("DownNodes lines", SettingsOf(SettingScope::kDownNodes)) +
         "\n## Other files\n" + SettingSection("cgroup.conf", CgroupSettings()) +
         SettingSection("slurmdbd.conf", ServerSettings()) +
         SettingSection("job_container.conf", JobContainerSettings());
}

}  // namespace drover
