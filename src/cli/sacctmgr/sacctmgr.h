// sacctmgr: shows and changes the directory. Whoever keeps it does the work, and checks the rights.
#pragma once

#include <optional>

#include "cli/common/command.h"
#include "cli/control/session.h"
#include "directory/properties.h"
#include "model/directory_requests.h"

namespace drover {

extern const Command kSacctmgr;

namespace sacctmgr {

using Entity = DirectoryEntity;

// One run's options, which its commands can change, and its connection.
struct Run {
  bool with_associations = false;
  bool header = true;
  bool immediate = false;
  bool parsable = false;
  bool ends_with_bar = false;
  bool read_only = false;
  Session session;
};

// Fills in `run.session.client`.
Status Connect(Run& run);

// Also fails, by name, for entities that Drover lacks. Nothing if the word is none.
Result<std::optional<Entity>> FindEntity(std::string_view word);
// A word without '=' is a name. Users' names are lowered, unless the system spells one so.
Clause ClauseOf(Entity entity, const std::string& word);

Status Change(Run& run, ChangeDirectory::Verb verb, Words words);
Status Load(Run& run, Words words);
Status Show(Run& run, Words words);
// Requires a connection.
Status ShowEvents(Run& run, Words words);
Status Dump(Run& run, Words words);

}  // namespace sacctmgr
}  // namespace drover
