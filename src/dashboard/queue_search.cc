#include "dashboard/queue_search.h"

#include <algorithm>
#include <functional>
#include <map>

#include "base/text.h"

namespace drover::dashboard {
namespace {

constexpr size_t kMaxSearchTerms = 8;
constexpr size_t kMaxSearchesKept = 32;

using SortKey = std::function<int64_t(const JobLine& line)>;

// Far fewer words than jobs are distinct, so each is tested once.
std::vector<bool> WordsWhere(const std::vector<std::string>& words, const auto& holds) {
  std::vector<bool> marks(words.size());
  for (size_t i = 0; i < words.size(); ++i) marks[i] = holds(words[i]);
  return marks;
}

struct SearchTerm {
  std::string text;
  std::vector<bool> occurs_in;

  bool Matches(const JobLine& line) const {
    for (const Word word : {line.name, line.user, line.account, line.partition, line.place,
                            line.state_name, line.comment}) {
      if (occurs_in[word]) return true;
    }
    return line.shown_id.starts_with(text);
  }
};

int64_t UsualPlace(const JobLine& line) {
  const int64_t within = line.phase == Phase::kWaiting ? -int64_t{line.priority}
                         : line.phase == Phase::kEnded ? -line.end.time_since_epoch().count()
                                                       : -line.start.time_since_epoch().count();
  return (static_cast<int64_t>(line.phase) << 56) + within;
}

Result<SortKey> SortKeyOf(const QueuePicture& queue, std::string_view column) {
  const auto by_word = [&](Word JobLine::* word) -> SortKey {
    return [&queue, word](const JobLine& line) { return queue.word_ranks[line.*word]; };
  };
  const auto by_count = [](uint32_t JobLine::* count) -> SortKey {
    return [count](const JobLine& line) { return line.*count; };
  };
  const std::map<std::string_view, SortKey> keys = {
      {"", UsualPlace},
      {"id", [](const JobLine& line) { return static_cast<int64_t>(line.id); }},
      {"name", by_word(&JobLine::name)},
      {"user", by_word(&JobLine::user)},
      {"account", by_word(&JobLine::account)},
      {"partition", by_word(&JobLine::partition)},
      {"state", by_word(&JobLine::state_name)},
      {"place", by_word(&JobLine::place)},
      {"cpus", by_count(&JobLine::cpus)},
      {"gpus", by_count(&JobLine::gpus)},
      {"priority", by_count(&JobLine::priority)},
      {"time", [](const JobLine& line) { return line.elapsed.count(); }}};
  const auto found = keys.find(column);
  if (found == keys.end()) return Fail(ErrorCode::kUsage, "there is no column {}", Quoted(column));
  return found->second;
}

Result<FoundLines> SearchAfresh(const QueuePicture& queue, const QueueSearch& search) {
  const bool reversed = search.sort.starts_with('-');
  ASSIGN_OR_RETURN(const SortKey key, SortKeyOf(queue, search.sort.substr(reversed ? 1 : 0)));
  std::vector<SearchTerm> terms;
  for (const std::string& text : Split(ToLower(search.text), ' ')) {
    if (text.empty()) continue;
    if (terms.size() == kMaxSearchTerms)
      return Fail(ErrorCode::kUsage, "search for at most {} words", kMaxSearchTerms);
    terms.push_back({text, WordsWhere(queue.lower_words, [&](const std::string& word) {
                       return word.find(text) != std::string::npos;
                     })});
  }
  const auto equal_to = [&](const std::string& wanted) {
    return WordsWhere(queue.words,
                      [&](const std::string& word) { return wanted.empty() || word == wanted; });
  };
  const std::vector<bool> users = equal_to(search.user);
  const std::vector<bool> accounts = equal_to(search.account);
  const std::vector<bool> partitions = WordsWhere(queue.words, [&](const std::string& word) {
    return search.partition.empty() || (word.find(search.partition) != std::string::npos &&
                                        IsListed(SplitList(word), search.partition));
  });

  FoundLines found;
  std::vector<std::pair<int64_t, uint32_t>> keyed;
  for (uint32_t i = 0; i < queue.lines.size(); ++i) {
    const JobLine& line = queue.lines[i];
    if (!users[line.user] || !accounts[line.account] || !partitions[line.partition] ||
        !std::ranges::all_of(terms, [&](const SearchTerm& term) { return term.Matches(line); }))
      continue;
    found.by_phase[static_cast<size_t>(line.phase)] += line.tasks;
    if (search.phases.empty() || std::ranges::count(search.phases, line.phase) != 0)
      keyed.emplace_back(reversed ? -key(line) : key(line), i);
  }
  std::sort(keyed.begin(), keyed.end());
  found.lines.reserve(keyed.size());
  for (const auto& [place, line] : keyed) found.lines.push_back(line);
  return found;
}

}  // namespace

Result<Shared<FoundLines>> Search(const QueuePicture& queue, const QueueSearch& search) {
  std::vector<std::string> key = {search.text, search.user, search.account, search.partition,
                                  search.sort};
  for (const Phase phase : search.phases) key.emplace_back(NameOf(phase));
  std::unique_lock lock(queue.searches_mutex);
  if (const auto known = queue.searches.find(key); known != queue.searches.end())
    return known->second;
  lock.unlock();
  ASSIGN_OR_RETURN(FoundLines found, SearchAfresh(queue, search));
  lock.lock();
  if (queue.searches.size() >= kMaxSearchesKept) queue.searches.clear();
  return queue.searches[key] = Share(std::move(found));
}

}  // namespace drover::dashboard
