// What slurm.conf lets the history keep.
#pragma once

#include <atomic>

#include "accounting/history_changes.h"
#include "model/cluster_config.h"

namespace drover {

// One thread may change it while another records.
class StoredRecords {
 public:
  void Adopt(const AccountingConfig& config);
  Status RecordIn(HistorySink& sink, const HistoryChanges& changes) const;

 private:
  std::atomic<bool> jobs_ = true;
  std::atomic<bool> steps_ = true;
  std::atomic<bool> comments_ = true;
};

}  // namespace drover
