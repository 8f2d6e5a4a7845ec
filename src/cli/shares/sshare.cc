// sshare: lists associations with their shares, usage and fair-share factors.

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.h"
#include "base/users.h"
#include "cli/json/output.h"
#include "cli/query/layout.h"
#include "cli/query/setters.h"
#include "cli/shares/commands.h"
#include "model/directory.h"
#include "shapes/controller.h"

namespace drover {
namespace {

enum class Delimiting : uint8_t { kNone, kBetween, kAfterEach };

struct ShareSettings {
  ReportOptions report;
  ListShares request;
  std::string format;
  Delimiting delimiting = Delimiting::kNone;
  bool with_partitions = false;
  bool only_users = false;
  bool lists_fields = false;
  bool json = false;
};

struct ShareLine {
  const ShareRows& page;
  const ShareRow& row;
  bool indented;

  bool is_root() const { return row.account == kRootName && row.user.empty(); }
};

// Text is cut to its column, a count is not, and a fraction that is too wide gets an exponent.
struct ShareCell {
  std::string text;
  bool is_count = false;
  std::optional<double> fraction;
};

ShareCell Count(double value) { return {std::to_string(static_cast<uint64_t>(value)), true}; }

ShareCell Fraction(std::optional<double> value) {
  return value ? ShareCell{fmt::format("{:f}", *value), false, value} : ShareCell();
}

ShareCell Minutes(const std::vector<std::string>& names, const std::vector<TresFigure>& figures,
                  bool with_absent) {
  std::vector<std::string> items;
  for (const std::string& name : names) {
    const auto figure = std::ranges::find(figures, name, &TresFigure::name);
    if (figure == figures.end() && !with_absent) continue;
    items.push_back(
        fmt::format("{}={}", name, Count(figure == figures.end() ? 0 : figure->value).text));
  }
  return {Join(items, ",")};
}

struct ShareField {
  std::string_view name;
  int64_t width;  // Below zero: justified to the left.
  ShareCell (*cell)(const ShareLine& line);
};

using L = const ShareLine&;

// An abbreviation means the first that it fits.
constexpr auto kFields = std::to_array<ShareField>({
    {"Account", -20,
     [](L l) { return ShareCell{std::string(l.indented ? l.row.depth : 0, ' ') + l.row.account}; }},
    {"Cluster", 10, [](L l) { return ShareCell{l.page.cluster}; }},
    {"EffectvUsage", 13, [](L l) { return Fraction(l.row.figures.effective_usage); }},
    {"FairShare", 10, [](L l) { return Fraction(l.row.figures.fair_share); }},
    {"GrpTRESMins", 30, [](L l) { return Minutes(l.page.resources, l.row.minute_limits, false); }},
    {"GrpTRESRaw", 30, [](L l) { return Minutes(l.page.resources, l.row.minutes_used, true); }},
    {"ID", 6, [](L l) { return Count(Number(l.row.id)); }},
    {"LevelFS", 10, [](L l) { return Fraction(l.row.figures.level_fair_share); }},
    {"NormShares", 11, [](L l) { return Fraction(l.row.figures.normalized_shares); }},
    {"NormUsage", 11,
     [](L l) { return l.is_root() ? ShareCell() : Fraction(l.row.figures.normalized_usage); }},
    {"Partition", 12, [](L l) { return ShareCell{l.row.partition}; }},
    {"RawShares", 10,
     [](L l) {
       if (l.is_root()) return ShareCell();
       return l.row.shares ? Count(*l.row.shares) : ShareCell{"parent"};
     }},
    {"RawUsage", 11, [](L l) { return Count(l.row.raw_usage); }},
    {"TRESRunMins", 30, [](L l) { return Minutes(l.page.resources, l.row.minutes_left, true); }},
    {"User", 10, [](L l) { return ShareCell{l.row.user}; }},
});

Status SetAccounts(ShareSettings& settings, std::string_view value) {
  for (std::string& name : SplitList(value)) settings.request.accounts.push_back(std::move(name));
  return {};
}

Status SetUsers(ShareSettings& settings, std::string_view value) {
  if (value == "-1") settings.request.all_users = true;
  for (const std::string& name : SplitList(value == "-1" ? "" : value)) {
    const Result<uint32_t> uid = ParseUint32(name);
    settings.request.users.push_back(uid.ok() ? UserName(*uid) : name);
  }
  return {};
}

Status SetAllUsers(ShareSettings& settings, std::string_view /*value*/) {
  settings.request.all_users = true;
  return {};
}

constexpr auto kOptions = std::to_array<Option<ShareSettings>>({
    {{"accounts,account", 'A', "LIST", "only these accounts"}, SetAccounts},
    {{"all", 'a', "", "all users, not just you"}, SetAllUsers},
    {{"clusters,cluster", 'M', "LIST", "these clusters, or all"}, SetClusters<ShareSettings>},
    {{"format", 'o', "FIELDS", "the columns, as in Account%-30,User,FairShare"},
     SetText<&ShareSettings::format>},
    {{"helpformat", 'e', "", "list the fields"}, SetTo<&ShareSettings::lists_fields, true>},
    {kJsonOption, SetJson<ShareSettings>},
    {{"long", 'l', "", "also normalised usage, level fair share and TRES minutes"},
     SetLong<ShareSettings>},
    {{"noheader", 'n', "", "no headings"}, SetNoHeadings<ShareSettings>},
    {{"noheading", 'h', "", "the same"}, SetNoHeadings<ShareSettings>},
    {{"parsable", 'p', "", "end each field with |"},
     SetTo<&ShareSettings::delimiting, Delimiting::kAfterEach>},
    {{"parsable2", 'P', "", "separate the fields with |"},
     SetTo<&ShareSettings::delimiting, Delimiting::kBetween>},
    {{"partition", 'm', "", "also each association's partition"},
     SetTo<&ShareSettings::with_partitions, true>},
    {{"users,user", 'u', "LIST", "only these users"}, SetUsers},
    {{"Users", 'U', "", "no lines for accounts"}, SetTo<&ShareSettings::only_users, true>},
    {{"verbose", 'v', "", kNothingToLog, "", Support::kHarmless}},
    {kYamlOption},
});

std::string DefaultFormat(const ShareSettings& settings, bool fair_tree) {
  const bool is_long = settings.report.long_form;
  return fmt::format("Account,User,{}RawShares,NormShares,RawUsage,{}EffectvUsage,FairShare,{}{}",
                     settings.with_partitions ? "Partition," : "", is_long ? "NormUsage," : "",
                     is_long && fair_tree ? "LevelFS," : "",
                     is_long ? "GrpTRESMins,TRESRunMins" : "");
}

Result<std::vector<ShareField>> ParseFormat(std::string_view format) {
  constexpr auto kWidest = static_cast<int64_t>(kMaxColumnWidth);
  std::vector<ShareField> fields;
  for (const std::string& item : SplitList(format)) {
    const size_t percent = item.find('%');
    const std::string name = item.substr(0, percent);
    const auto* field = std::ranges::find_if(
        kFields, [&](const ShareField& known) { return StartsWithIgnoreCase(known.name, name); });
    const Result<int64_t> width =
        percent == std::string::npos ? 0 : ParseSigned(item.substr(percent + 1), -kWidest, kWidest);
    if (name.empty() || field == kFields.end() || !width.ok())
      return Fail("Invalid field requested: \"{}\"", item);
    fields.push_back({field->name, *width == 0 ? field->width : *width, field->cell});
  }
  return fields;
}

std::string Fitted(const ShareCell& cell, size_t width) {
  constexpr size_t kBesideDecimals = 6;  // As in 1.e+05.
  std::string text = Printable(cell.text);
  if (text.size() <= width || cell.is_count) return text;
  if (cell.fraction) {
    return fmt::format("{:.{}e}", *cell.fraction,
                       width >= kBesideDecimals ? width - kBesideDecimals : kBesideDecimals);
  }
  std::string cut;
  if (width > 1) AppendCell({.width = width - 1}, text, cut);
  return cut + '+';
}

void PrintLine(const std::vector<ShareField>& fields, Delimiting delimiting, const auto& cell_of) {
  std::string line;
  for (const ShareField& field : fields) {
    const auto width = static_cast<size_t>(std::abs(field.width));
    const ShareCell cell = cell_of(field, width);
    if (delimiting != Delimiting::kNone) {
      line += Printable(cell.text);
      if (delimiting == Delimiting::kAfterEach || &field != &fields.back()) line += '|';
      continue;
    }
    const std::string text = Fitted(cell, width);
    AppendCell({{}, std::max(width, text.size()), field.width > 0, " "}, text, line);
  }
  Print(line + '\n');
}

void PrintHeadings(const std::vector<ShareField>& fields, Delimiting delimiting) {
  const bool aligned = delimiting == Delimiting::kNone;
  PrintLine(fields, delimiting, [&](const ShareField& field, size_t width) {
    return ShareCell{std::string(aligned ? field.name.substr(0, width) : field.name)};
  });
  if (!aligned) return;
  PrintLine(fields, delimiting,
            [](const ShareField&, size_t width) { return ShareCell{std::string(width, '-')}; });
}

void PrintFieldNames() {
  constexpr size_t kColumns = 4;
  for (size_t i = 0; i < kFields.size(); ++i) {
    const bool ends_line = i % kColumns == kColumns - 1 || i + 1 == kFields.size();
    Print(fmt::format("{:<17}{}", kFields[i].name, ends_line ? '\n' : ' '));
  }
}

Status PrintShares(Client& client, const ShareSettings& settings, std::vector<ShareField> fields) {
  bool first = true;
  return client.Stream(settings.request, [&](ShareRows& page) {
    if (fields.empty()) fields = *ParseFormat(DefaultFormat(settings, page.fair_tree));
    if (std::exchange(first, false)) {
      if (!settings.report.clusters.empty()) Print(fmt::format("CLUSTER: {}\n", page.cluster));
      if (settings.report.headings) PrintHeadings(fields, settings.delimiting);
    }
    for (const ShareRow& row : page.rows) {
      if (settings.only_users && row.user.empty()) continue;
      PrintLine(fields, settings.delimiting, [&](const ShareField& field, size_t) {
        return field.cell({page, row, !settings.only_users});
      });
    }
  });
}

Status PrintSharesAsJson(std::span<Client> clients, const ShareSettings& settings,
                         const Arguments& arguments) {
  const auto write_shares = [&](shapes::ShapeWriter& out) {
    std::vector<ShareRows> parts;
    Status status;
    for (Client& client : clients) {
      status = client.Stream(settings.request, [&](ShareRows& page) {
        std::erase_if(page.rows,
                      [&](const ShareRow& row) { return settings.only_users && row.user.empty(); });
        parts.push_back(std::move(page));
      });
      if (!status.ok()) break;
    }
    shapes::WriteShares(out, parts);
    return status;
  };
  return PrintJson(EnvelopeOf(kSshare, arguments, "format,parsable,parsable2"),
                   clients.front().cluster_name(), JsonLength::kShort, write_shares);
}

Status ShowShares(const Arguments& arguments) {
  ShareSettings settings;
  RETURN_IF_ERROR(ReadOptions<ShareSettings>(kSshare, kOptions, arguments,
                                             Operands::kMixWithOptions, settings));
  if (settings.lists_fields) {
    PrintFieldNames();
    return {};
  }
  ASSIGN_OR_RETURN(std::vector<ShareField> fields, ParseFormat(settings.format));
  ASSIGN_OR_RETURN(std::vector<Client> clients, OpenClusters(settings.report.clusters));
  if (settings.request.all_users) settings.request.users.clear();
  if (settings.json) return PrintSharesAsJson(clients, settings, arguments);
  for (Client& client : clients) {
    if (&client != &clients.front()) Print("\n");
    RETURN_IF_ERROR(PrintShares(client, settings, fields));
  }
  return {};
}

}  // namespace

const Command kSshare = {
    .name = "sshare",
    .synopsis = "[OPTION...]",
    .summary = "Show the shares, usage and fair-share factors of accounts and users",
    .details =
        "RawUsage is in seconds times billing, and decays by PriorityDecayHalfLife. By Fair Tree, "
        "LevelFS is NormShares divided by EffectvUsage, and FairShare is the user's rank among all "
        "users' associations: 1 for the first.\n\n"
        "A field may be abbreviated. FIELD%N gives it a width, and FIELD%-N justifies it to the "
        "left.",
    .options = [] { return SpecsOf<ShareSettings>(kOptions); },
    .run =
        [](const Arguments& arguments) {
          const Status shown = ShowShares(arguments);
          return FinishOutput(kSshare, shown.ok() ? 0 : ReportError(kSshare, shown.error()));
        },
};

}  // namespace drover
