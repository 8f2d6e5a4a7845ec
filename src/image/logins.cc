#include "image/logins.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "image/tool.h"

namespace drover {
namespace {

using Variables = std::vector<std::string>;
using MaybeLogin = std::optional<Login>;

constexpr size_t kMaxFileBytes = size_t{4} << 20;
constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kDockerHubServer = "https://index.docker.io/v1/";

// The names under which a registry's login may stand, the best first.
std::vector<std::string> HostsOf(const std::string& registry) {
  if (registry == kDockerHub) {
    return {registry, "registry-1.docker.io", "auth.docker.io", "index.docker.io"};
  }
  if (registry == "nvcr.io") return {registry, "authn.nvidia.com"};
  return {registry};
}

struct NetrcEntry {
  std::string machine;  // Empty for `default`.
  Login login;
  size_t line = 0;
};

class NetrcReader {
 public:
  explicit NetrcReader(std::string_view text) : text_(text) {
    if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  }

  Result<std::vector<NetrcEntry>> Read() {
    std::vector<NetrcEntry> entries;
    for (SkipComments(); at_ < text_.size(); SkipComments()) {
      const std::string key = Word();
      if (key == "machine" || key == "default") {
        entries.push_back({.machine = key == "machine" ? ToLower(Word()) : "", .line = Line()});
        if (key == "default" || !entries.back().machine.empty()) continue;
      } else if (!entries.empty() && (key == "login" || key == "password" || key == "account")) {
        std::string value = Word();
        if (key == "login") entries.back().login.user = value;
        if (key == "password") entries.back().login.password = value;
        if (!value.empty()) continue;
      }
      return Fail(
          "line {}: write `machine HOST login USER password SECRET`, with a secret that "
          "has spaces in double quotes",
          Line());
    }
    return entries;
  }

 private:
  // Of the last word that was read.
  size_t Line() const {
    return 1 + std::ranges::count(text_.substr(0, text_.find_last_not_of(kBlanks, at_ - 1)), '\n');
  }

  void MoveTo(size_t place) { at_ = std::min(place, text_.size()); }

  void SkipComments() {
    MoveTo(text_.find_first_not_of(kBlanks, at_));
    while (text_.substr(at_).starts_with('#')) {
      MoveTo(text_.find_first_not_of(kBlanks, text_.find('\n', at_)));
    }
  }

  std::string Word() {
    MoveTo(text_.find_first_not_of(kBlanks, at_));
    const std::string_view line = text_.substr(at_, text_.find('\n', at_) - at_);
    if (line.starts_with('"')) {
      std::string word;
      for (size_t i = 1; i < line.size(); ++i) {
        if (line[i] == '"') {
          at_ += i + 1;
          return word;
        }
        if (line[i] == '\\' && i + 1 < line.size()) ++i;
        word += line[i];
      }
    }
    const std::string_view word =
        line.substr(0, line.starts_with("$(") ? CommandLength(line) : line.find_first_of(kBlanks));
    at_ += word.size();
    return std::string(word);
  }

  static size_t CommandLength(std::string_view line) {
    int depth = 0;
    char quote = 0;
    for (size_t i = 0; i < line.size(); ++i) {
      if (line[i] == '\\' && quote != '\'') {
        ++i;
      } else if (quote != 0) {
        if (line[i] == quote) quote = 0;
      } else if (line[i] == '\'' || line[i] == '"') {
        quote = line[i];
      } else if (line[i] == '(') {
        ++depth;
      } else if (line[i] == ')' && --depth == 0) {
        return i + 1;
      }
    }
    return line.size();
  }

  std::string_view text_;
  size_t at_ = 0;
};

// The NAME of $NAME or ${NAME}. Empty for any other word.
std::string_view VariableNamedBy(std::string_view word) {
  if (!word.starts_with('$')) return {};
  word.remove_prefix(1);
  if (word.starts_with('{') && word.ends_with('}')) word = word.substr(1, word.size() - 2);
  const auto is_part = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (word.empty() || (word[0] >= '0' && word[0] <= '9')) return {};
  return std::ranges::all_of(word, is_part) ? word : std::string_view();
}

Result<std::string> ExpandPassword(const std::string& word, const Variables& environment) {
  if (word.starts_with("$(") && word.ends_with(')')) {
    // On its input, since arguments are there for all to see.
    const Result<std::string> output =
        RunTool({.tool = {"bash"},
                 .environment = environment,
                 .input = fmt::format("(\n{}\n) </dev/null", word.substr(2, word.size() - 3))});
    if (!output.ok()) return Fail("the password's command failed: {}", output.error().message);
    return std::string(Trim(*output));
  }
  const std::string_view name = VariableNamedBy(word);
  if (name.empty()) return word;
  std::string value = VariableOf(environment, name);
  if (value.empty()) return Fail("the password is a $VARIABLE that the job does not have");
  return value;
}

Result<MaybeLogin> FromNetrc(std::string_view text, const ImageReference& reference,
                             const Variables& environment) {
  ASSIGN_OR_RETURN(const std::vector<NetrcEntry> entries, NetrcReader(text).Read());
  std::vector<std::string> hosts = HostsOf(reference.registry);
  if (!reference.registry.ends_with(']')) {
    hosts.push_back(reference.registry.substr(0, reference.registry.rfind(':')));
  }
  hosts.emplace_back();
  for (const std::string& host : hosts) {
    for (const NetrcEntry& entry : entries) {
      if (entry.machine != host) continue;
      std::string user = entry.login.user;
      if (const std::string_view name = VariableNamedBy(user); user != "$oauthtoken") {
        if (std::string value = VariableOf(environment, name); !value.empty()) user = value;
      }
      if (!reference.user.empty() && reference.user != user) continue;
      Result<std::string> password = ExpandPassword(entry.login.password, environment);
      if (!password.ok()) return Fail("line {}: {}", entry.line, password.error().message);
      return MaybeLogin({std::move(user), *std::move(password)});
    }
  }
  return MaybeLogin();
}

// How much of the image's name the server's covers. 0 if it is another's.
size_t Closeness(std::string_view server, const ImageReference& reference) {
  if (const size_t scheme = server.find("://"); scheme != std::string_view::npos) {
    server.remove_prefix(scheme + 3);
    server = server.substr(0, server.find('/'));
  }
  const std::string_view host = server.substr(0, server.find('/'));
  if (std::ranges::count(HostsOf(reference.registry), ToLower(host)) == 0) return 0;
  std::string path(server.substr(host.size()));
  if (!path.ends_with('/')) path += '/';
  return ('/' + reference.repository + '/').starts_with(path) ? path.size() : 0;
}

Result<Login> AskHelper(const std::string& helper, const std::string& server,
                        const Variables& environment) {
  ASSIGN_OR_RETURN(const std::string answer, RunTool({.tool = {"docker-credential-" + helper},
                                                      .arguments = {"get"},
                                                      .environment = environment,
                                                      .input = server}));
  return ParseHelperAnswer(answer);
}

Result<MaybeLogin> FromDocker(std::string_view text, const ImageReference& reference,
                              const Variables& environment) {
  ASSIGN_OR_RETURN(const DockerLogins logins, ParseDockerLogins(text));
  const auto closeness = [&](const auto& entry) { return Closeness(entry.server, reference); };
  const auto best = std::ranges::max_element(logins.entries, {}, closeness);
  MaybeLogin login;
  if (best != logins.entries.end() && closeness(*best) > 0) {
    login = best->login;
    if (!best->helper.empty()) {
      ASSIGN_OR_RETURN(login, AskHelper(best->helper, best->server, environment));
    }
  } else if (!logins.store.empty()) {
    // Nothing says that the store has this login, so it is no error if it has not.
    const std::string server(reference.registry == kDockerHub ? kDockerHubServer
                                                              : reference.registry);
    if (Result<Login> stored = AskHelper(logins.store, server, environment); stored.ok()) {
      login = *std::move(stored);
    }
  }
  const bool usable = login && !(login->password.empty() && login->identity_token.empty()) &&
                      (reference.user.empty() || reference.user == login->user);
  return usable ? login : MaybeLogin();
}

}  // namespace

Result<FoundLogin> FindLogin(const ImageReference& reference, const Variables& environment) {
  const auto variable_or = [&](std::string_view name, const std::string& otherwise) {
    const std::string value = VariableOf(environment, name);
    return value.empty() ? otherwise : value;
  };
  const std::string home = VariableOf(environment, "HOME");
  const std::string settings = variable_or("XDG_CONFIG_HOME", home + "/.config");
  const std::string netrc =
      variable_or("ENROOT_CONFIG_PATH", settings + "/enroot") + "/.credentials";
  for (const std::string& file :
       {netrc, variable_or("DOCKER_CONFIG", home + "/.docker") + "/config.json",
        variable_or("REGISTRY_AUTH_FILE", settings + "/containers/auth.json")}) {
    const Result<std::string> text = ReadFile(file, kMaxFileBytes);
    if (!text.ok()) {
      // A home that the user can't enter, as sudo leaves it, has no login of theirs.
      if (access(file.c_str(), F_OK) != 0) continue;
      return text.error();
    }
    Result<MaybeLogin> login = file == netrc ? FromNetrc(*text, reference, environment)
                                             : FromDocker(*text, reference, environment);
    if (!login.ok()) return Fail("{}: {}", Printable(file), login.error().message);
    if (*login) return FoundLogin{*std::move(login), file};
  }
  if (reference.user.empty()) return FoundLogin{.file = netrc};
  return Fail("there is no login for that user at {}; add one to {}", reference.registry,
              Printable(netrc));
}

}  // namespace drover
