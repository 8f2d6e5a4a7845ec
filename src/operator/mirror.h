// A copy of the API server's objects of one kind, kept current by a thread that lists them once and
// then watches from where it has got to.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "operator/api.h"
#include "operator/pacing.h"

namespace drover::kube {

using Object = std::shared_ptr<const Json>;

// Safe on any thread.
class Mirror {
 public:
  struct Scope {
    Kind kind;
    std::string space;     // Empty: all namespaces.
    std::string selector;  // Of labels.
  };

  // `on_change` runs on the mirror's thread, with the namespace, or none if any may have changed.
  Mirror(Api api, Scope scope, std::function<void(const std::string& space)> on_change);
  ~Mirror();

  // Whether the first list has come.
  bool filled() const { return filled_; }
  Object Find(const std::string& space, const std::string& name) const;
  // With no `space`, all.
  std::vector<Object> List(const std::string& space = "") const;

 private:
  using Objects = std::map<std::pair<std::string, std::string>, Object>;

  void Follow();
  Status ListAll();
  Status WatchOnce();
  void Absorb(const std::string& type, Json object);
  std::string Query(std::string_view parameters) const;

  Api api_;
  const Scope scope_;
  const std::function<void(const std::string&)> on_change_;
  std::string version_;  // Empty: they must be listed.
  std::atomic<bool> filled_ = false;
  mutable std::mutex mutex_;
  Objects objects_;
  Alarm alarm_;
  std::thread thread_;
};

}  // namespace drover::kube
