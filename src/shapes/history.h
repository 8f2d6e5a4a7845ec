// The jobs of the history, with their steps.
#pragma once

#include <string>
#include <string_view>

#include "model/requests.h"
#include "shapes/shape_writer.h"

namespace drover::shapes {

// Writes "jobs" as the parts of a ListHistory come.
class HistoryWriter {
 public:
  explicit HistoryWriter(ShapeWriter& out);

  void Write(std::string_view cluster, const HistoryRows& part);
  // Also after an answer that broke off.
  void End();

 private:
  ShapeWriter& out_;
  bool in_steps_ = false;  // The last job's list of steps is still open.
};

}  // namespace drover::shapes
