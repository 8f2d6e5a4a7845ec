// The clusters that one command asks: its own, or all members of its federation.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cli/common/command.h"
#include "wire/client.h"

namespace drover {

// What --federation, --local and --sibling say.
struct ViewOptions {
  bool federation = false;
  bool local = false;
  bool sibling = false;
};

// Whether these, -M and FederationParameters ask for more than the one cluster.
bool ShowsFederation(const ViewOptions& view, std::string_view clusters,
                     const ClientConfig& config);
// Whether a federation gave out any of these ids.
bool NamesFederatedJob(std::span<const JobRef> jobs);

// The names in a list for -M, as ClusterChoice has them: none if it says "all".
std::vector<std::string> NamedClusters(std::string_view list);

Client ClientOfMember(const ClientConfig& config, const ClusterEntry& member);
// Turns `client` to the member that runs the job, or else to its origin, and fails if that one is
// silent. If it can't be found out `client` stays as it is, and what is asked of it next says why.
Status FollowJob(Client& client, const JobRef& job);
// For a command that can do without some of several clusters: asks all at once whether they are
// alive, and does not wait long. The outcomes are in the same order.
std::vector<Status> ProbeClusters(std::span<Client> clients);

// From the store's directory: those of its own cluster's federation, by name. Empty without one.
Result<std::vector<ClusterEntry>> FederationOfStore(Client& store);

// `home` must outlive it.
class Members {
 public:
  template <class T>
  struct Answer {
    Client* from = nullptr;
    T value;
  };

  Members(const Command& command, Client& home) : command_(command), home_(home) {}

  // Adds those of home's siblings that answer, and warns of the others.
  Status AddSiblings();
  // Does so if the options ask for it, or if they allow it and a named job may be elsewhere.
  Status Choose(const ViewOptions& view, std::string_view clusters,
                std::span<const JobRef> named = {});

  bool federated() const { return federated_; }

  // Asks home, whose failure is the result, and then all siblings at once, so `ask` must be safe on
  // any thread. A sibling's failure is a warning.
  template <class T>
  Result<std::vector<Answer<T>>> Ask(const std::function<Result<T>(Client&)>& ask) {
    std::vector<std::optional<T>> values(siblings_.size() + 1);
    RETURN_IF_ERROR(OnEach([&](size_t place) -> Status {
      ASSIGN_OR_RETURN(values[place], ask(At(place)));
      return {};
    }));
    std::vector<Answer<T>> answers;
    for (size_t place = 0; place < values.size(); ++place) {
      if (values[place]) answers.push_back({&At(place), *std::move(values[place])});
    }
    return answers;
  }

  // Home first.
  std::vector<Client*> All();

 private:
  Client& At(size_t place) { return place == 0 ? home_ : siblings_[place - 1]; }
  Status OnEach(const std::function<Status(size_t place)>& work);

  const Command& command_;
  Client& home_;
  std::vector<Client> siblings_;
  bool federated_ = false;
};

}  // namespace drover
