// Reading Kubernetes objects. A field that is missing, or of another type, reads as empty.
#pragma once

#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "base/time.h"

namespace drover::kube {

using Json = nlohmann::json;
using JsonPath = std::initializer_list<std::string_view>;

const Json& At(const Json& object, JsonPath path);
std::string TextAt(const Json& object, JsonPath path);
int64_t NumberAt(const Json& object, JsonPath path, int64_t otherwise = 0);
bool FlagAt(const Json& object, JsonPath path);

std::string NameOf(const Json& object);
std::string NamespaceOf(const Json& object);
std::string UidOf(const Json& object);
std::string LabelOf(const Json& object, std::string_view key);
std::string AnnotationOf(const Json& object, std::string_view key);
// Of the owner that controls it.
std::string OwnerUidOf(const Json& object);
bool IsBeingDeleted(const Json& object);
// The entry of status.conditions.
const Json& ConditionOf(const Json& object, std::string_view type);

// Sets the field unless the value is null or empty.
void SetUnlessEmpty(Json& object, const std::string& key, Json value);

// Null if it is not JSON.
Json ParseJson(std::string_view text);
std::string JsonText(const Json& value);
// Short, and the same in every release.
std::string Fingerprint(const Json& value);

// RFC 3339, in UTC. `fine` adds the six decimals that a Lease needs.
std::string Timestamp(Time time, bool fine = false);
Time ParseTimestamp(const std::string& text);

}  // namespace drover::kube
