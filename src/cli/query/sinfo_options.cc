#include "cli/query/sinfo_options.h"

#include <array>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"
#include "cli/json/output.h"
#include "cli/query/setters.h"

namespace drover {
namespace {

Status SetPartitions(SinfoSettings& settings, std::string_view value) {
  const std::vector<std::string> names = SplitList(value);
  settings.partitions.emplace(names.begin(), names.end());
  return {};
}

Status SetAllPartitions(SinfoSettings& settings, std::string_view /*value*/) {
  settings.partitions.reset();
  settings.all_partitions = true;
  return {};
}

Status SetNodes(SinfoSettings& settings, std::string_view value) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(value));
  settings.nodes.emplace(names.begin(), names.end());
  return {};
}

template <bool HasNames>
Status SetFormat(SinfoSettings& settings, std::string_view value) {
  const bool everything = HasNames && EqualsIgnoreCase(value, "all");
  settings.format = everything ? "%all" : value;
  settings.format_has_names = HasNames && !everything;
  return {};
}

constexpr auto kSinfoOptions = std::to_array<Option<SinfoSettings>>({
    {{"all", 'a', "", "also partitions that are hidden or closed to you", "SINFO_ALL"},
     SetAllPartitions},
    {{"clusters,cluster", 'M', "LIST", "these clusters, or all", "SLURM_CLUSTERS"},
     SetClusters<SinfoSettings>},
    {{"dead", 'd', "", "only nodes that do not respond"}, SetTo<&SinfoSettings::only_silent, true>},
    {{"exact", 'e', "", "put nodes on one line only if all figures shown are equal"},
     SetTo<&SinfoSettings::exact, true>},
    {{"federation", 0, "", "the partitions of all clusters of the federation", "SINFO_FEDERATION"},
     SetView<SinfoSettings, &ViewOptions::federation>},
    {{"format", 'o', "FORMAT", "columns by letter, as in \"%10P %N\"", "SINFO_FORMAT"},
     SetFormat<false>},
    {{"Format", 'O', "FIELDS", "columns by name, as in Partition:10,NodeList"}, SetFormat<true>},
    {{"future", 'F', "", "also nodes in the state FUTURE", "SINFO_FUTURE"},
     SetTo<&SinfoSettings::future_nodes, true>},
    {{"hide", 0, "", "undo --all"}, SetTo<&SinfoSettings::all_partitions, false>},
    {{"iterate", 'i', "SECONDS", "report again at this interval"}, SetIterate<SinfoSettings>},
    {kJsonOption, SetJson<SinfoSettings>},
    {{"list-reasons", 'R', "", "why nodes are down, drained or failing, or lack a GPU"},
     SetTo<&SinfoSettings::reasons, true>},
    {{"local", 0, "", "only this cluster's, whatever else is said", "SINFO_LOCAL"},
     SetView<SinfoSettings, &ViewOptions::local>},
    {{"long", 'l', "", "the date and more columns"}, SetLong<SinfoSettings>},
    {{"noconvert", 0, "", "sizes are always shown in megabytes", "", Support::kHarmless}},
    {{"Node", 'N', "", "one line for each node in each partition"},
     SetTo<&SinfoSettings::each_node, true>},
    {{"nodes", 'n', "HOSTS", "only these nodes"}, SetNodes},
    {{"noheader", 'h', "", "no line of headings"}, SetNoHeadings<SinfoSettings>},
    {{"partition,partitions", 'p', "LIST", "only these partitions", "SINFO_PARTITION"},
     SetPartitions},
    {{"reservation", 'T', "", "show reservations instead"},
     SetTo<&SinfoSettings::reservations, true>},
    {{"responding", 'r', "", "only nodes that respond"},
     SetTo<&SinfoSettings::only_responding, true>},
    {{"sibling", 0, "", "as --federation, with a table for each cluster", "SINFO_SIBLING"},
     SetView<SinfoSettings, &ViewOptions::sibling>},
    {{"sort", 'S', "LIST", "the order, as format letters; - reverses one", "SINFO_SORT"},
     SetText<&SinfoSettings::sort>},
    {{"states", 't', "LIST", "only nodes in any of these states, or with & in all of them"},
     SetText<&SinfoSettings::states>},
    {{"summarize", 's', "", "one line for each partition"}, SetTo<&SinfoSettings::summary, true>},
    {{"verbose", 'v', "", kNothingToLog, "", Support::kHarmless}},
    {kYamlOption},
});

}  // namespace

std::vector<OptionSpec> SinfoSpecs() { return SpecsOf<SinfoSettings>(kSinfoOptions); }

Result<SinfoSettings> ReadSinfoSettings(const Arguments& arguments) {
  SinfoSettings settings;
  ASSIGN_OR_RETURN(const ParsedArguments typed,
                   ParseArguments(kSinfo, arguments, Operands::kMixWithOptions));
  ASSIGN_OR_RETURN(const ParsedArguments inherited, ParseVariables(kSinfo));
  RETURN_IF_ERROR(ApplyOptions<SinfoSettings>(kSinfoOptions, inherited, settings));
  settings.inherited_format = std::exchange(settings.format, std::nullopt);
  RETURN_IF_ERROR(ApplyOptions<SinfoSettings>(kSinfoOptions, typed, settings));
  if (!typed.operands.empty()) {
    return Fail("Unrecognized option: {}", Printable(typed.operands.front()));
  }
  return settings;
}

}  // namespace drover
