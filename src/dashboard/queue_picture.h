// The queue at one moment, with only what the pages show, and summed up for them.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/requests.h"

namespace drover::dashboard {

enum class Phase : uint8_t { kRunning, kWaiting, kEnded };
inline constexpr std::array<std::string_view, 3> kPhaseNames = {"running", "waiting", "ended"};
inline std::string_view NameOf(Phase phase) { return kPhaseNames[static_cast<size_t>(phase)]; }

// A place in QueuePicture::words.
using Word = uint32_t;

struct JobLine {
  JobId id = JobId::kNone;
  std::string shown_id;
  bool is_task = false;  // Of an array, with a record of its own.
  bool promised = false;
  Phase phase = Phase::kWaiting;
  Word state_name = 0;
  Word name = 0;
  Word comment = 0;
  Word user = 0;
  Word account = 0;
  Word partition = 0;  // Comma-separated while it may start in several.
  Word place = 0;      // Its nodes, or why it waits.
  uint32_t priority = 0;
  uint32_t cpus = 0;  // These two are what it holds, or else the least that it asks for.
  uint32_t gpus = 0;
  Time start;  // As far as it is known, as is the next.
  Time end;
  Duration elapsed{};
  Duration limit{};
  uint64_t tasks = 1;  // More for the line of an array's waiting tasks.
};

// What a job holds on one node, or has been promised there.
struct Tenant {
  uint32_t line = 0;
  uint32_t cpus = 0;
  uint32_t gpus = 0;
  IdSet gpu_numbers;  // Whole or shared. Empty for a promise.
};

// An array counts as its tasks.
struct Totals {
  uint64_t running = 0;
  uint64_t waiting = 0;
  uint64_t cpus = 0;  // Held, as are the next.
  uint64_t gpus = 0;
};

struct FoundLines;

struct QueuePicture {
  // Rows come by ascending id.
  void Add(const JobRow& row);
  // After the last row.
  void Conclude();

  const std::string& Text(Word word) const { return words[word]; }
  const std::vector<Tenant>& TenantsOf(const std::string& node) const;

  Time time;
  FeedPosition position;  // Nothing that happened before this is missing.
  std::vector<JobLine> lines;
  std::vector<std::string> words;
  std::vector<std::string> lower_words;
  std::vector<uint32_t> word_ranks;  // In alphabetical order.
  std::unordered_map<std::string, std::vector<Tenant>> tenants;
  Totals totals;
  std::map<std::string, Totals> by_partition;
  std::map<std::string, Totals> by_user;
  std::map<std::string, Totals> by_account;
  std::map<std::pair<std::string, std::string>, Totals> by_account_and_user;
  std::map<Reason, uint64_t> waiting_by_reason;
  Time waiting_since;  // Of the job that has been eligible for longest.
  // Many viewers make the same few searches, again and again.
  mutable std::mutex searches_mutex;
  mutable std::map<std::vector<std::string>, Shared<FoundLines>> searches;

 private:
  Word Intern(std::string_view text);
  void Count(const JobRow& row, const JobLine& line);
  void AddTenants(const JobRow& row, const JobLine& line);

  std::unordered_map<std::string, Word> known_words_;
};

Phase PhaseOf(const Job& job);
// Whole ones, and those of which the grants are a part.
IdSet GpuNumbers(const std::vector<GresGrant>& grants);
uint32_t CountGpus(const std::vector<Gres>& list);
// What names the job's page: 7_3 for a task of an array, and otherwise its id.
std::string PageName(const JobLine& line);

}  // namespace drover::dashboard
