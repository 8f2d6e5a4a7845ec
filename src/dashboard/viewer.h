// One request of someone who has signed in, and the ways in which it learns of the cluster.
#pragma once

#include <memory>
#include <string>

#include "dashboard/node_picture.h"
#include "dashboard/queue_picture.h"
#include "dashboard/shared_answers.h"
#include "dashboard/sign_ins.h"
#include "gateway/doorkeeper.h"
#include "gateway/visit.h"

namespace drover::dashboard {

// What all viewers of one gateway share. Each kind is paced apart, so a slow one delays no other.
struct Commons {
  SignIns sign_ins;
  Doorkeeper doorkeeper;
  SharedAnswers<QueuePicture> queues;
  SharedAnswers<NodePicture> nodes;
  SharedAnswers<JobRow> jobs;
  SharedAnswers<ReservationRows> reservations;
  SharedAnswers<ShareRows> shares;
  SharedAnswers<UsageReport> usage;
  SharedAnswers<std::string> trends;  // These three are pages' data.
  SharedAnswers<std::string> explanations;
  SharedAnswers<std::string> efficiencies;
};

// Every question goes to the controller with the viewer's token. Its answer is shared only among
// those from whom PrivateData hides nothing of its kind.
struct Viewer {
  WebVisit& visit;
  const SignIn& sign_in;
  Commons& commons;

  Client& controller() const { return visit.controller; }
  uint32_t uid() const { return sign_in.caller.owner.uid; }
  // A key in Commons that is this user's alone, and one that is so only if something is `hidden`.
  std::string OwnKey(std::string_view subject) const;
  std::string KeyUnless(bool hidden, std::string_view subject) const;

  Result<Shared<QueuePicture>> Queue() const;
  Result<Shared<NodePicture>> Nodes() const;

  // Of the query. Empty, or `otherwise`, if it is not given.
  std::string Text(std::string_view parameter) const;
  Result<uint64_t> Count(std::string_view parameter, uint64_t otherwise, uint64_t max) const;
};

}  // namespace drover::dashboard
