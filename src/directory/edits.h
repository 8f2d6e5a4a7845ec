// The verbs that Propose carries out. They check no rights.
#pragma once

#include <string>
#include <vector>

#include "directory/conditions.h"
#include "directory/draft.h"

namespace drover::directory {

struct Edit {
  const Directory& before;
  const std::vector<DirectoryIndex>& indexes;  // Of `before`, one for each cluster.
  const Site& site;
  Draft draft;
  Conditions where;
  Settings set;
  std::string report;  // Stays empty if there is nothing to do.

  template <class... Args>
  void Say(fmt::format_string<Args...> line, Args&&... args) {
    report += fmt::vformat(line, fmt::make_format_args(args...)) + '\n';
  }
  // A heading with a line for each item, unless there are none.
  void SayList(std::string_view heading, const Names& items);
};

Status Add(Edit& edit, Entity entity);
Status Modify(Edit& edit, Entity entity);
Status Delete(Edit& edit, Entity entity);
Status Load(Edit& edit, std::string_view flat_file, bool clean);

// The associations of the accounts or users that the conditions pick, newest first.
std::vector<const Association*> Picked(const Edit& edit, Entity entity);
// With its parent, as the reports of modify and delete show it.
std::string Describe(const Edit& edit, const Association& association, size_t account_width = 20);
// The lines that tell what `edit.set` does to a new association.
Result<std::string> DescribeSettings(const Edit& edit, const std::string& parent = "");
// After rows have been erased: drops what refers to them, and finds users other default accounts.
Status DropLooseEnds(Draft& draft);

}  // namespace drover::directory
