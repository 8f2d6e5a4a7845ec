// Slurm's descriptions in JSON of accounts, users, associations and QOS, read into the words that
// sacctmgr would send. The errors are kUsage.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "gateway/request_body.h"
#include "model/directory_requests.h"

namespace drover {

struct RecordField {
  enum class Form : uint8_t {
    kText,
    kUser,  // A user's name, or a list of them.
    kList,
    kTruth,
    kAmount,
    kSeconds,
    kFactor,
    kResources,
    kWords,    // A list of flags, which sacctmgr spells otherwise.
    kNamed,    // A list of objects, each with a name.
    kRecords,  // A list of objects, which is left to the caller.
    kFixed,    // It can't be changed through the API.
    kDerived,  // The directory chooses it.
  };

  std::string_view path;  // With dots between the objects' names.
  Form form = Form::kText;
  std::string_view key;  // sacctmgr's, if it is one of its settings.
};

enum class RecordKind : uint8_t {
  kAccount,
  kUser,
  kAssociation,
  kAssociationName,
  kQos,
  kNewAccounts,  // The bodies of accounts_association and users_association.
  kNewUsers,
};

struct RecordValue {
  RecordField field;
  std::string text;
  const BodyValue* value = nullptr;
};

// By path. It lacks what is null or not "set".
using GivenRecord = std::map<std::string, RecordValue, std::less<>>;

Result<GivenRecord> ReadRecord(const BodyValue& object, RecordKind kind);
// Empty if it is not given.
std::string TextIn(const GivenRecord& record, std::string_view path);
// Of the fields that have a key.
std::vector<Clause> SettingsIn(const GivenRecord& record);

// For the two kinds that no answer has the shape of.
void WriteRecordSchema(JsonWriter& json, RecordKind kind);

}  // namespace drover
