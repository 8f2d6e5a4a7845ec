// How one of several controllers comes to lead, and gets at the state. A lock on a shared folder is
// one way, and etcd the other.
#pragma once

#include <cstdint>
#include <functional>

#include "base/result.h"
#include "controller/controller.h"

namespace drover {

// Belongs to the thread of the loop that it was made with, which may be busy for seconds while a
// Controller starts. Handlers run from that loop, never inside one of these calls, and none runs
// after Resign(). Destroying it resigns.
class Leadership {
 public:
  struct Handlers {
    // `epoch` is above that of every earlier term. It is also no less than the Unix time in
    // seconds, so that it still grows when the state has been moved or lost.
    std::function<void(uint64_t epoch)> on_elected;
    // While not elected, at first and whenever it changes. Ok: another leads, and this one could
    // follow it. An error says, in words for users, why this one can't lead now.
    std::function<void(const Status& fitness)> on_waiting;
    // The term is over, or may be. The caller destroys the Controller, and then resigns.
    std::function<void(const Error& why)> on_lost;
  };

  virtual ~Leadership() = default;

  // Tries for as long as it takes, without blocking. Requires: it is new, or has resigned.
  virtual void Campaign(Handlers handlers) = 0;
  // Ends the campaign or the term, so that another may lead at once. Harmless to repeat.
  // Requires: the term's Controller is destroyed.
  virtual void Resign() = 0;

  // An administrator wants this one to lead, and the leader may be beyond asking.
  virtual void Insist() {}
  // Is shown a configuration that is about to take effect, and may refuse it.
  virtual Status Reconfigure(const ClusterConfig& /*fresh*/) { return {}; }

  // Whether the term is sure to have lasted until now, even if the process has just been paused.
  // It is asked in every turn, before replies and orders leave, so it must usually cost nothing.
  virtual bool Holds() = 0;

  // Once in a term, before Controller::Start(): says where the state comes from, if not from
  // StateSaveLocation. An error of kind kUnreachable or kTimedOut, from that start or given to
  // Surroundings::stop, ends only the term. Any other ends the process.
  virtual void Equip(Controller::Surroundings& /*surroundings*/) {}

  // Whether the next leader writes to the same files. One that has lost may then not even close
  // them, and so ends its process.
  virtual bool shares_files() const = 0;
};

}  // namespace drover
