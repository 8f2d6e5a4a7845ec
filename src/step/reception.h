// Sorts the connections that the agent hands to a supervisor into srun's and the visitors'.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "model/node_orders.h"
#include "step/visit_messages.h"
#include "wire/tls_on_demand.h"

namespace drover {

class Reception {
 public:
  struct Handlers {
    std::function<void(Fd socket)> on_srun;  // Not yet proven.
    std::function<RunUsage()> measure;
    std::function<void(std::unique_ptr<Channel> channel)> on_viewer;
    std::function<void(const VisitBegins& wish, std::function<void(const OutputPiece&)> done)>
        read_output;
  };

  Reception(IoLoop& loop, TlsOnDemand& tls, const Launch& launch, Handlers handlers)
      : loop_(loop), tls_(tls), launch_(launch), handlers_(std::move(handlers)) {}

  void Admit(Fd socket);

 private:
  struct Guest {
    Fd socket;
    std::unique_ptr<IoLoop::Watch> watch;
    std::unique_ptr<Channel> channel;
  };

  void ReadPurpose(uint64_t id);
  void OnProven(uint64_t id, Purpose purpose, std::string_view frame);

  IoLoop& loop_;
  TlsOnDemand& tls_;
  const Launch& launch_;
  Handlers handlers_;
  std::map<uint64_t, Guest> guests_;  // By order of arrival.
  uint64_t arrivals_ = 0;
};

}  // namespace drover
