// What starts and watches runs on a node, and remembers them through the agent's restarts.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/node_orders.h"

namespace drover {

// Each order has the meaning given in model/node_orders.h. One for an unknown run does nothing.
class Runner {
 public:
  struct Known {
    RunKey run;
    std::optional<Exited> exited;
  };

  virtual ~Runner() = default;
  // `handler` is called once for each run that ends from now on, never from inside a call here.
  virtual void OnExit(std::function<void(const Exited&)> handler) = 0;
  // See Register::incarnation.
  virtual std::string Incarnation() const = 0;
  virtual std::vector<Known> List() const = 0;

  // Whenever the agent dies, a run of which anything may have executed is in its successor's
  // List().
  virtual void Start(const Launch& order, const NodeSettings& settings) = 0;
  virtual void Obey(const Stop& order) = 0;
  virtual void Obey(const SignalRun& order) = 0;
  virtual void Obey(const Freeze& order) = 0;
  virtual void Obey(const Notify& order) = 0;
  virtual void Obey(const Forget& order) = 0;
};

}  // namespace drover
