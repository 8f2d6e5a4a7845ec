// Answers the questions to the accounting store, for a controller and for slurmdbd alike.
#pragma once

#include <functional>

#include "accounting/directory_store.h"
#include "accounting/history.h"
#include "model/requests.h"

namespace drover {

// Who asks about which cluster.
struct Inquiry {
  Owner viewer;
  bool runs_cluster = false;  // root or SlurmUser.
  Privacy privacy;            // As configured. Operators and administrators are exempt.
  Shared<DirectoryIndex> directory;
  ClusterContact contact;
  Time now;
};

AdminLevel LevelOf(const Inquiry& inquiry);

struct AnswerPart {
  Reply reply;
  bool more = false;
};
// Makes the next part. It reads the database, so it belongs on that connection's thread.
using Answers = std::function<AnswerPart()>;

// These only check the request, and may be called on any thread.
Result<Answers> Answer(const History& history, Inquiry inquiry, const ListHistory& request);
Result<Answers> Answer(const History& history, Inquiry inquiry, const ReportUsage& request);
Result<Answers> Answer(const History& history, Inquiry inquiry, const ListEvents& request);
Result<Answers> Answer(DirectoryStore& store, Inquiry inquiry, const ListDirectory& request);

}  // namespace drover
