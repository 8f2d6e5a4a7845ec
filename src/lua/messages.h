// What the controller and drover-lua say to each other: one answer for each question, in order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "model/requests.h"

namespace drover::lua {

struct PartitionFacts {
  Partition partition;  // Without its nodes.
  uint32_t node_count = 0;
  FIELDS(partition, node_count)
};

struct Question {
  std::string script_path;
  std::string cluster_name;
  Caller caller;
  std::string default_account;
  std::string default_qos;
  std::vector<PartitionFacts> partitions;  // Those that the caller may use.
  // Either these...
  std::vector<SubmitJob> submissions;
  bool cron = false;
  // ...or this, with the jobs that it would change.
  std::optional<UpdateJobs> update;
  std::vector<Shared<Job>> jobs;
  FIELDS(script_path, cluster_name, caller, default_account, default_qos, partitions, submissions,
         cron, update, jobs)
};

struct LogEntry {
  LogLevel level = LogLevel::kInfo;
  std::string text;
  FIELDS(level, text)
};

struct Answer {
  std::optional<Error> refusal;
  std::vector<std::string> notices;  // For the user.
  std::vector<LogEntry> log;
  // As the script has left them.
  std::vector<SubmitJob> submissions;
  std::optional<std::string> admin_comment;
  std::optional<UpdateJobs> update;
  FIELDS(refusal, notices, log, submissions, admin_comment, update)
};

std::string Encode(const Question& question);
std::string Encode(const Answer& answer);
std::string Encode(const UpdateJobs& update);
Status Decode(std::string_view bytes, Question& question);
Status Decode(std::string_view bytes, Answer& answer);

}  // namespace drover::lua
