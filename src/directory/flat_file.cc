#include "directory/flat_file.h"

#include <array>
#include <map>

#include "base/text.h"
#include "base/variables.h"
#include "directory/values.h"

namespace drover::directory {
namespace {

constexpr auto kDumpedSettings =
    std::to_array<std::string_view>({"Comment",       "DefaultQOS",        "Fairshare",
                                     "GrpTRESMins",   "GrpTRESRunMins",    "GrpTRES",
                                     "GrpJobs",       "GrpJobsAccrue",     "GrpSubmitJobs",
                                     "GrpWall",       "MaxTRESMinsPerJob", "MaxTRESRunMins",
                                     "MaxTRESPerJob", "MaxTRESPerNode",    "MaxJobs",
                                     "MaxJobsAccrue", "MaxSubmitJobs",     "MaxWallDurationPerJob",
                                     "MinPrioThresh", "Priority",          "QOS"});

bool IsQuote(char c) { return c == '\'' || c == '"'; }

// Up to a comment, at the colons outside quotes.
Result<Names> SplitFields(std::string_view text) {
  Names fields(1);
  char quote = 0;
  for (const char c : text) {
    if (quote == 0 && c == '#') break;
    if (quote == 0 && c == ':') {
      fields.emplace_back();
      continue;
    }
    if (IsQuote(c) && (quote == 0 || quote == c)) quote = quote == 0 ? c : '\0';
    fields.back() += c;
  }
  if (quote != 0) return Fail("a quotation mark is not closed");
  return fields;
}

// gres/gpu:a100=2 and 1:00:00 have colons of their own.
bool GoesOn(std::string_view field, std::string_view next) {
  const size_t equals = field.find('=');
  if (equals == std::string_view::npos) return false;
  const std::string_view last = field.substr(field.find_last_of(",=") + 1);
  return StartsWithIgnoreCase(last, "gres/") ||
         (ParseUnsigned(next).ok() &&
          ToLower(field.substr(0, equals)).find("wall") != std::string::npos);
}

std::string InQuotes(std::string_view text) {
  return fmt::format("{0}{1}{0}", text.find('\'') == std::string_view::npos ? '\'' : '"', text);
}

std::string Field(std::string_view key, std::string_view text) {
  return text.empty() ? "" : fmt::format(":{}={}", key, InQuotes(text));
}

std::string SettingsOf(const Association& row, const std::vector<const Property*>& properties) {
  std::string text;
  for (const Property* property : properties) {
    std::string value = Show(row, *property);
    if (value.empty()) continue;
    if (value == "parent" && property->key == Key::kShares) value = std::to_string(INT32_MAX);
    if (property->key == Key::kLimit && property->count == nullptr && property->tres == nullptr)
      value = std::to_string(*(row.*property->of_association).wall / std::chrono::minutes(1));
    const bool quoted = property->key == Key::kQos || property->key == Key::kDefaultQos ||
                        property->key == Key::kComment ||
                        value.find_first_of(":#'") != std::string::npos;
    text += fmt::format(":{}={}", property->name(), quoted ? InQuotes(value) : value);
  }
  return text;
}

std::string Opening(const DirectoryIndex& index, const Association& row,
                    const std::map<std::string, Names>& wckeys) {
  if (row.user.empty()) {
    const Account& account = *index.FindAccount(row.account);
    return "Account - " + InQuotes(account.name) + Field("Description", account.description) +
           Field("Organization", account.organization);
  }
  const User& user = *index.FindUser(row.user);
  const UserDefaults defaults = DefaultsOn(user, row.cluster);
  return "User - " + InQuotes(user.name) + Field("Partition", row.partition) +
         Field("DefaultAccount", defaults.account) + Field("DefaultWCKey", defaults.wckey) +
         Field("AdminLevel",
               user.admin_level == AdminLevel::kNone ? "" : NameOf(user.admin_level)) +
         Field("Coordinator", Join(user.coordinator_of, ",")) +
         Field("WCKeys", wckeys.contains(user.name) ? Join(wckeys.at(user.name), ",") : "");
}

}  // namespace

Clause ParseClause(std::string_view text) {
  const size_t equals = text.find('=');
  Clause clause{std::string(Trim(text.substr(0, equals))),
                std::string(Unquoted(Trim(text.substr(equals + 1))))};
  if (clause.key.ends_with('+') || clause.key.ends_with('-')) {
    clause.op = clause.key.ends_with('+') ? Clause::Operator::kAdd : Clause::Operator::kRemove;
    clause.key.pop_back();
  }
  return clause;
}

Result<FlatLine> ParseFlatLine(std::string_view line) {
  ASSIGN_OR_RETURN(const Names fields, SplitFields(line));
  const std::string_view head = Trim(fields[0]);
  if (head.empty() && fields.size() == 1) return FlatLine();
  const size_t dash = head.find('-');
  if (dash == std::string_view::npos) return Fail("it does not begin with TITLE - NAME");
  FlatLine parsed{ToLower(Trim(head.substr(0, dash))),
                  std::string(Unquoted(Trim(head.substr(dash + 1))))};
  if (parsed.title.empty()) return Fail("it does not begin with TITLE - NAME");
  for (size_t place = 1; place < fields.size(); ++place) {
    std::string field(Trim(fields[place]));
    while (place + 1 < fields.size() && GoesOn(field, Trim(fields[place + 1])))
      field.append(":").append(Trim(fields[++place]));
    if (field.empty()) continue;
    if (field.find('=') == std::string::npos) return Fail("{} is not KEY=VALUE", Quoted(field));
    parsed.clauses.push_back(ParseClause(field));
  }
  return parsed;
}

std::vector<std::string> Dump(const DirectoryIndex& index) {
  std::vector<const Property*> properties;
  properties.reserve(std::size(kDumpedSettings));
  for (const std::string_view name : kDumpedSettings) properties.push_back(&PropertyNamed(name));
  std::map<std::string, Names> wckeys;
  for (const Shared<Wckey>& wckey : index.directory().wckeys) {
    if (wckey->cluster == index.cluster()) Insert(wckeys[wckey->user], wckey->name);
  }
  const DirectoryIndex::Associations ordered = index.InTreeOrder();
  std::map<AssociationId, Names> children;
  for (const Association* row : ordered) {
    if (row == index.root()) continue;
    children[row->parent].push_back(Opening(index, *row, wckeys) + SettingsOf(*row, properties));
  }
  Names lines = {"Cluster - " + InQuotes(index.cluster()) + SettingsOf(*index.root(), properties)};
  for (const Association* row : ordered) {
    if (!children.contains(row->id)) continue;
    lines.push_back("Parent - " + InQuotes(row->account));
    lines.insert(lines.end(), children[row->id].begin(), children[row->id].end());
  }
  return lines;
}

}  // namespace drover::directory
