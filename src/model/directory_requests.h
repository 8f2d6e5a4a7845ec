// What sacctmgr asks of whoever keeps the directory. Keys and values are spelled as its user does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "model/directory.h"

namespace drover {

enum class DirectoryEntity : uint8_t {
  kCluster,
  kAccount,
  kUser,
  kCoordinator,
  kQos,
  kWckey,
  kAssociation,  // This and the next three can only be listed.
  kTres,
  kTransaction,
  kFlatFile,  // Of the cluster that is named: each row is a line of it.
  kFederation,
};

// KEY=VALUE, KEY+=VALUE or KEY-=VALUE.
struct Clause {
  enum class Operator : uint8_t { kIs, kAdd, kRemove };
  std::string key;
  std::string value;
  Operator op = Operator::kIs;
  FIELDS(key, value, op)
};

struct DirectoryOutcome {
  std::string report;  // Lines for the user.
  bool found = false;  // Whether there was anything to add, modify or delete.
  FIELDS(report, found)
};

inline constexpr size_t kMaxFlatFileBytes = size_t{12} << 20;

struct ChangeDirectory {
  using Reply = DirectoryOutcome;
  enum class Verb : uint8_t { kAdd, kModify, kDelete, kLoad };
  Verb verb = Verb::kAdd;
  DirectoryEntity entity = DirectoryEntity::kCluster;
  // For kAdd: the names, clusters, accounts and partitions. For kLoad: another name for the
  // cluster.
  std::vector<Clause> where;
  std::vector<Clause> set;
  std::string flat_file;
  bool clean = false;    // kLoad: delete the cluster's associations that the file lacks.
  bool preview = false;  // Only report what would be done.
  std::string agreed;    // A preview's report: do nothing if this one's would differ.
  std::string home;      // The cluster of the asker's slurm.conf.
  FIELDS(verb, entity, where, set, flat_file, clean, preview, agreed, home)
};

struct DirectoryRows {
  std::vector<List<std::string>> rows;  // A cell for each column.
  std::optional<Directory> records;     // With `as_records`: the next rows of each table.
  FIELDS(rows, records)
};

// Answered in parts.
struct ListDirectory {
  using Reply = DirectoryRows;
  DirectoryEntity entity = DirectoryEntity::kCluster;
  std::vector<Clause> where;
  std::vector<std::string> columns;
  bool with_associations = false;
  bool with_coordinators = false;
  bool with_subaccounts = false;
  bool only_defaults = false;
  bool without_inherited = false;
  bool without_parents = false;
  bool raw_qos = false;
  bool tree = false;
  std::string home;         // The cluster of the asker's slurm.conf.
  bool as_records = false;  // In place of all the above: every row that the asker may see.
  FIELDS(entity, where, columns, with_associations, with_coordinators, with_subaccounts,
         only_defaults, without_inherited, without_parents, raw_qos, tree, home, as_records)
};

}  // namespace drover
