// Holds all that is sent or stored to schema.txt, so that releases can read each other's bytes.
#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "accounting/history_changes.h"
#include "accounting/link_messages.h"
#include "base/codec.h"
#include "base/files.h"
#include "base/text.h"
#include "container/mounted_root.h"
#include "core/sibling_messages.h"
#include "core/stored_forms.h"
#include "daemon/hook_runner.h"
#include "etcd/layout.h"
#include "gpu/found_gpu.h"
#include "image/layout.h"
#include "lua/messages.h"
#include "mpi/exchange.h"
#include "step/private_folders_record.h"
#include "step/run_plan.h"
#include "step/spool.h"
#include "step/stream_messages.h"
#include "step/visit_messages.h"
#include "wire/messages.h"

namespace drover {
namespace {

constexpr const char* kSchemaPath = "src/sim/schema.txt";
constexpr size_t kMaxEnumValues = 64;

// The template's argument, out of "... [with T = drover::Job; ...]".
std::string ArgumentIn(std::string_view signature) {
  signature.remove_prefix(signature.find(" = ") + 3);
  if (signature.starts_with("drover::")) signature.remove_prefix(sizeof "drover::" - 1);
  return std::string(signature.substr(0, signature.find_first_of(";]")));
}

template <class T>
const char* TypeSignature() {
  return __PRETTY_FUNCTION__;
}

template <auto kValue>
const char* ValueSignature() {
  return __PRETTY_FUNCTION__;
}

// A line for each field, enum value and alternative: its owner, its number, its name, its type.
class Schema {
 public:
  // Returns the type's name. A variant has none of its own, so it is named after its `place`.
  template <class T>
  std::string Add(const std::string& place = "") {
    if constexpr (codec::kIs<T, std::optional>) {
      return "optional " + Add<typename T::value_type>(place);
    } else if constexpr (codec::kIs<T, std::vector>) {
      return "repeated " + Add<typename T::value_type>(place);
    } else if constexpr (codec::kIs<T, std::shared_ptr>) {
      return Add<std::remove_const_t<typename T::element_type>>(place);
    } else if constexpr (codec::kIs<T, List>) {
      return "list of " + Add<typename decltype(T::items)::value_type>(place);
    } else if constexpr (codec::kIs<T, std::variant>) {
      AddAlternatives<T>(place, std::make_index_sequence<std::variant_size_v<T> - 1>());
      return "one of " + place;
    } else if constexpr (std::is_same_v<T, std::string>) {
      return "bytes";
    } else if constexpr (std::is_same_v<T, Time> || std::is_same_v<T, Duration>) {
      static_assert(std::is_same_v<Time::duration, std::chrono::milliseconds>);
      return std::is_same_v<T, Time> ? "time" : "duration";
    } else if constexpr (std::is_same_v<T, bool>) {
      return "bool";
    } else if constexpr (std::is_same_v<T, double>) {
      return "double";
    } else if constexpr (std::is_integral_v<T>) {
      return fmt::format("{}int{}", std::is_signed_v<T> ? "s" : "u", 8 * sizeof(T));
    } else {
      return AddNamed<T>();
    }
  }

  template <auto kValue>
  void AddValue() {
    AddValue(ArgumentIn(TypeSignature<decltype(kValue)>()), static_cast<uint64_t>(kValue),
             ValueSignature<kValue>());
  }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  template <class T>
  std::string AddNamed() {
    std::string name = ArgumentIn(TypeSignature<T>());
    const bool is_new = seen_.insert(name).second;
    if constexpr (std::is_enum_v<T>) {
      if (is_new) AddValues<T>(name, std::make_index_sequence<kMaxEnumValues>());
      name = Add<std::underlying_type_t<T>>() + " " + name;
    } else if constexpr (!std::is_empty_v<T>) {
      if (is_new) AddFields<T>(name);
    }
    return name;
  }

  template <class T>
  void AddFields(const std::string& owner) {
    const std::vector<std::string> names = SplitList(T::kFieldNames);
    std::vector<std::string> types;
    T().Fields([&]<class... Members>(Members&...) {
      (types.push_back(Add<Members>(owner + "." + names[types.size()])), ...);
    });
    for (size_t i = 0; i < names.size(); ++i) AddLine(owner, i + 1, names[i] + " " + types[i]);
  }

  template <class T, size_t... kIndexes>
  void AddAlternatives(const std::string& owner, std::index_sequence<kIndexes...>) {
    size_t number = 0;
    for (const std::string& type : {Add<std::variant_alternative_t<kIndexes + 1, T>>()...}) {
      AddLine(owner, ++number, type);
    }
  }

  template <class T, size_t... kValues>
  void AddValues(const std::string& owner, std::index_sequence<kValues...>) {
    uint64_t number = 0;
    for (const char* signature : {ValueSignature<static_cast<T>(kValues)>()...}) {
      AddValue(owner, number++, signature);
    }
  }

  // A number that has no name is spelt as a cast.
  void AddValue(const std::string& owner, uint64_t number, const char* signature) {
    const std::string value = ArgumentIn(signature);
    if (!value.starts_with(owner)) return;
    EXPECT_NE(number, kMaxEnumValues - 1) << owner << " has outgrown kMaxEnumValues";
    AddLine(owner, number, value.substr(value.rfind(':') + 1));
  }

  void AddLine(const std::string& owner, uint64_t number, const std::string& rest) {
    lines_.push_back(fmt::format("{} {} {}", owner, number, rest));
  }

  std::set<std::string> seen_;
  std::vector<std::string> lines_;
};

std::vector<std::string> PresentSchema() {
  Schema schema;
  schema.Add<Hello>();
  schema.Add<RequestFrame>();
  schema.Add<ReplyFrame>();
  schema.Add<Report>("Report");
  schema.Add<Order>("Order");
  schema.Add<Batch>();
  schema.Add<HistoryChanges>();
  schema.Add<uplink::Message>("uplink::Message");
  schema.Add<SnapshotRecord>();
  schema.Add<EtcdClaim>();
  schema.Add<EtcdHead>();
  schema.Add<EtcdCatalog>();
  schema.Add<EtcdSlip>();
  schema.Add<RunRecord>();
  schema.Add<StreamFrame>();
  schema.Add<StreamMessage>("StreamMessage");
  schema.Add<VisitMessage>("VisitMessage");
  schema.Add<Equipment>();
  schema.Add<PrivateFoldersRecord>();
  schema.Add<ImageRecord>();
  schema.Add<AliasRecord>();
  schema.Add<ContainerRecord>();
  schema.Add<RunningContainer>();
  schema.Add<Roster>();
  schema.Add<Hook>();
  schema.Add<HookOutcome>();
  schema.Add<lua::Question>();
  schema.Add<lua::Answer>();
  schema.Add<mpi::Setup>();
  schema.Add<mpi::Message>("mpi::Message");
  schema.Add<mpi::KeyValues>();
  schema.Add<sibling::Frame>();
  schema.Add<ReservationFlag>();
  schema.AddValue<StepId::kBatch>();
  return schema.lines();
}

std::string LinesOnlyIn(const std::vector<std::string>& these,
                        const std::vector<std::string>& those) {
  const std::set<std::string> others(those.begin(), those.end());
  std::string text;
  for (const std::string& line : these) {
    if (!line.empty() && !line.starts_with('#') && !others.contains(line)) text += line + "\n";
  }
  return text;
}

TEST(SchemaTest, FieldsValuesAndAlternativesOnlyGrowAtTheirEnds) {
  const Result<std::string> text = ReadFile(kSchemaPath, size_t{1} << 20);
  ASSERT_TRUE(text.ok()) << text.error().message;
  const std::vector<std::string> listed = Split(*text, '\n');
  const std::vector<std::string> present = PresentSchema();
  const std::string gone = LinesOnlyIn(listed, present);
  ASSERT_TRUE(gone.empty())
      << "These were moved, retyped, renamed or removed. Stored logs and other "
         "releases depend on them: put them back, and append instead.\n"
      << gone;
  const std::string added = LinesOnlyIn(present, listed);
  EXPECT_TRUE(added.empty()) << "These are new. Add them to " << kSchemaPath << ":\n" << added;
}

}  // namespace
}  // namespace drover
