// Which of a job's changes its owner is mailed about, and the record of its completion. Each
// becomes an errand in the batch that logs the change.
#pragma once

#include <cstdint>
#include <optional>

#include "core/cluster.h"

namespace drover {

// `type` is one of model/mail.h's. Does nothing unless the job asks for it. An array as a whole is
// mailed only that it has begun or never can, and only once.
void Mail(Cluster& cluster, const Job& job, uint32_t type);

// When a running job reaches the next part of its limit that it asks to be told of.
std::optional<Time> NextMailTime(const Job& job);
void MailAboutTime(Cluster& cluster, const Job& job);

// For a job that has ended and has nothing left running, before it is requeued.
void ReportEnd(Cluster& cluster, const Job& job);

}  // namespace drover
