// Host lists, and the other lists of ranges.

#include "base/host_list.h"
#include "base/id_set.h"
#include "base/text.h"
#include "fuzz/target.h"
#include "model/ids.h"

namespace drover::fuzz {
namespace {

bool TryHostList(std::string_view text) {
  const Result<std::vector<std::string>> hosts = ExpandHostList(text);
  if (!Accepted(hosts)) return false;
  CHECK(hosts->size() <= kMaxHostsInList);
  // Longer lists show no more, and would take all the time.
  if (hosts->size() > 2000) return true;
  const Result<std::vector<std::string>> again = ExpandHostList(CompressHostList(*hosts));
  CHECK(again.ok() && *again == *hosts);
  return true;
}

// std::sort runs wild unless this is a strict order.
bool TryHostOrder(std::string_view text) {
  const std::string_view a = TakeLine(text);
  const std::string_view b = TakeLine(text);
  const std::string_view c = text;
  CHECK((HostLess(a, b) ? 1 : 0) + (HostLess(b, a) ? 1 : 0) + (a == b ? 1 : 0) == 1);
  const bool ascending = HostLess(a, b) && HostLess(b, c);
  CHECK(!ascending || HostLess(a, c));
  return ascending;
}

bool TryIdSets(std::string_view text) {
  constexpr uint32_t kMost = 5000;
  const Result<IdSet> a = IdSet::Parse(TakeLine(text), kMost);
  const Result<IdSet> b = IdSet::Parse(text, kMost);
  if (!Accepted(a) || !Accepted(b)) return false;
  const Result<IdSet> again = IdSet::Parse(a->ToString(), kMost);
  CHECK(again.ok() && *again == *a);
  const IdSet both = a->Intersection(*b);
  const IdSet rest = a->Without(*b);
  CHECK(a->IsWellFormed() && both.IsWellFormed() && rest.IsWellFormed());
  CHECK(both.size() + rest.size() == a->size());
  for (const uint32_t id : a->ToVector()) CHECK((b->Contains(id) ? both : rest).Contains(id));
  return true;
}

bool TryJobRefs(std::string_view text) {
  return RoundTrips(text, ParseJobRefs, [](const std::vector<JobRef>& refs) {
    std::vector<std::string> names;
    names.reserve(refs.size());
    for (const JobRef& ref : refs) names.push_back(ToString(ref));
    return Join(names, ",");
  });
}

}  // namespace

Target HostsTarget() {
  return {{{"host lists",
            TryHostList,
            {"node[01-04,7],login", "rack[1-2]-n[8-11]", "a9,a10,a010,a,a9", "10.0.0.[1-3]"},
            {"n[2-1]", "n[1-", "n[0-99999999999]"}},
           {"the order of hosts", TryHostOrder, {"n2\nn10\no1", "a1b2\na1b10\na2b1"}, {"n1\nn1\n"}},
           {"sets of numbers", TryIdSets, {"0-9:3,20\n3-20", "1\n2"}, {"3-1\n1", "1-9:0\n1"}},
           {"jobs", TryJobRefs, {"7,8_2,9_[1-3,7].0,10+1.batch,11_*"}, {"7_", "7.x"}}},
          Split("[ ] - , : 00 09 99 4294967295 18446744073709551615 .batch .extern _*", ' ')};
}

}  // namespace drover::fuzz
