// When the directory comes from another store, the same rows may have other ids. This carries the
// state's references over by name.
#pragma once

#include <cstdint>
#include <map>

#include "model/directory.h"
#include "model/job.h"
#include "model/shares.h"

namespace drover {

// What is in `before` and not in `after` gets id 0.
class Renumbering {
 public:
  Renumbering(const Directory& before, const Directory& after);

  bool Changes(const Job& job) const;
  void ApplyTo(Job& job) const;
  void ApplyTo(UsageLedger& ledger) const;

 private:
  using Ids = std::map<uint32_t, uint32_t>;

  Ids associations_;
  Ids qos_;
};

}  // namespace drover
