// Brings one cluster a step closer to its spec with each round.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "operator/controller_link.h"
#include "operator/manifests.h"
#include "operator/steward.h"

namespace drover::kube {

class Reconciler {
 public:
  Reconciler(const World& world, Api api) : steward_(world, std::move(api)) {}

  // Returns the status that it has found.
  const Json& Round(const Json& cluster);
  // From any thread.
  void Cancel() { steward_.api().Cancel(); }

 private:
  struct Applied {
    std::string fingerprint;
    std::string version;
  };

  struct SoundSpec {
    ClusterSpec spec;
    ConfigText config;
  };

  const ClusterSpec& spec() const { return steward_.spec(); }
  const World& world() const { return steward_.world(); }

  void RecallSpec(const Json& cluster);
  void ReadConfig();
  void FindStorage();
  Status EnsureKey();
  bool ApplyAll(const ConfigText& config);
  Status ApplyOne(const Manifest& manifest);
  void Prune(const std::vector<Manifest>& wanted);
  void AnnounceConfig(const ConfigText& config);
  void ReplaceOutdatedController();
  std::optional<ClusterRows> AskController();
  void CheckDeployment(std::string_view role, const char* reason);
  void PublishStatus(const Json& cluster);

  Steward steward_;
  ControllerLink link_;
  int64_t read_generation_ = -1;
  Result<ConfigText> config_ = ConfigText();
  std::optional<SoundSpec> in_force_;  // The last that was applied whole.
  std::string key_;
  Duration key_checked_until_{};
  std::map<std::string, Applied> applied_;  // By path.
  Json status_;                             // The mirror's may be older.
};

}  // namespace drover::kube
