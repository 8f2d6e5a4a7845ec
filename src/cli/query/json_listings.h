// What squeue, sinfo and scontrol ask of the controllers for --json.
#pragma once

#include <functional>
#include <span>

#include "cli/common/members.h"
#include "shapes/shape_writer.h"
#include "shapes/site.h"

namespace drover {

// Writes one list of the jobs of any number of clusters, as their answers come.
class JsonQueue {
 public:
  struct Form {
    bool only_states = false;
    bool each_task = false;  // An item for each waiting task of an array.
    // If set, the items are the steps that it accepts.
    std::function<bool(const Job&, const Step&)> wants_step;
  };

  JsonQueue(shapes::ShapeWriter& out, Form form);

  Status Add(Members& members, const ListJobs& request, bool every_copy);
  void End();
  size_t items() const { return items_; }

 private:
  void AddRow(const shapes::Site& site, const JobRow& row);

  shapes::ShapeWriter& out_;
  Form form_;
  Time now_ = WallClockNow();
  size_t items_ = 0;
};

// Which nodes sinfo lists, and which of them it sums.
struct NodeChoice {
  std::function<bool(const Partition&, const ClusterRows&)> shows_partition;
  std::function<bool(const NodeRow&)> shows_node;
  bool each_node = false;
  bool exact = false;
};

// Each is for all the clusters, and for their siblings if `view` asks for them.
Status WriteSinfoJson(shapes::ShapeWriter& out, std::span<Client> clients, const ViewOptions& view,
                      std::string_view clusters, const NodeChoice& choice);
Status WriteReservationsJson(shapes::ShapeWriter& out, std::span<Client> clients,
                             const ViewOptions& view, std::string_view clusters);

}  // namespace drover
