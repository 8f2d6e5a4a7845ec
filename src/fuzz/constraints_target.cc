// Constraints, and the other small languages in which users give values.

#include <algorithm>
#include <array>

#include "base/memory_size.h"
#include "base/signal_names.h"
#include "base/text.h"
#include "base/time.h"
#include "fuzz/lab.h"
#include "fuzz/target.h"
#include "image/documents.h"
#include "image/reference.h"
#include "model/container_mounts.h"
#include "model/cron_times.h"
#include "model/dependency.h"
#include "model/gres.h"
#include "model/licenses.h"
#include "scheduler/constraint.h"

namespace drover::fuzz {
namespace {

// There is no negation, so a node with all the features that are named passes every test.
bool TryConstraint(std::string_view text) {
  const Result<Constraint> constraint = ParseConstraint(text);
  if (!Accepted(constraint)) return false;
  const std::vector<std::string>& all = constraint->features;
  CHECK(constraint->every_node.Passes(all));
  for (const FeatureTest& test : constraint->alternatives) CHECK(test.Passes(all));
  for (const FeatureTest& test : constraint->counted) CHECK(test.count > 0 && test.Passes(all));
  for (const std::string& feature : all) CHECK(text.find(feature) != std::string_view::npos);
  return true;
}

bool TryDuration(std::string_view text) {
  const Result<Duration> length = ParseDuration(text);
  CHECK(ParseTimeLimit(text).ok() == length.ok());
  if (!Accepted(length)) return false;
  CHECK(*length >= Duration() && *length <= kUnlimited);
  for (const std::string& printed : {FormatLongDuration(*length), FormatShortDuration(*length)}) {
    const Result<Duration> again = ParseDuration(printed);
    CHECK(again.ok() && *again == *length);
  }
  return true;
}

bool TryTime(std::string_view text) {
  const Result<Time> ahead = ParseTime(text, kFuzzTime, Looking::kAhead);
  const Result<Time> back = ParseTime(text, kFuzzTime, Looking::kBack);
  if (!Accepted(ahead) || !Accepted(back)) return false;
  CHECK(*back <= *ahead);
  CHECK(!FormatTime(*ahead).empty());
  return true;
}

bool TryMemory(std::string_view text) {
  const Result<uint64_t> mib = ParseMemoryMib(text);
  if (!Accepted(mib)) return false;
  const Result<uint64_t> again = ParseMemoryMib(fmt::format("{}M", *mib));
  CHECK(again.ok() && *again == *mib && !FormatMemory(*mib).empty());
  return true;
}

bool TryDependencies(std::string_view text) {
  const Result<Dependencies> dependencies = ParseDependencies(text);
  if (!Accepted(dependencies)) return false;
  constexpr std::string_view kState = "(unfulfilled)";
  std::string printed = FormatDependencies(*dependencies);
  for (size_t at = 0; (at = printed.find(kState, at)) != std::string::npos;)
    printed.erase(at, kState.size());
  const Result<Dependencies> again = ParseDependencies(printed);
  CHECK(again.ok() && again->items == dependencies->items);
  return true;
}

bool TryCronTimes(std::string_view text) {
  const Result<CronTimes> times = CronTimes::Parse(text);
  if (!Accepted(times)) return false;
  const Time next = times->After(kFuzzTime);
  CHECK(next > kFuzzTime && times->After(next - Duration(1)) == next);
  return true;
}

bool TryMounts(std::string_view text) {
  const auto parse = [](std::string_view list) { return ParseContainerMounts(list, "/here"); };
  return RoundTrips(text, parse, FormatContainerMounts);
}

bool TryImageDocuments(std::string_view text) {
  const Result<Manifest> manifest = ParseManifest(text);
  if (manifest.ok()) {
    // A digest becomes a folder's name.
    const Result<std::string> digest = ChooseManifest(*manifest, "amd64");
    CHECK(!digest.ok() || IsDigest(*digest));
  }
  const std::array<bool, 4> read = {Accepted(manifest), Accepted(ParseImageDescription(text)),
                                    Accepted(ParseDockerLogins(text)),
                                    Accepted(ParseHelperAnswer(text))};
  return std::ranges::count(read, true) > 0;
}

template <auto kParse, auto kPrint>
bool TrySpelling(std::string_view text) {
  return RoundTrips(text, kParse, kPrint);
}

}  // namespace

Target ConstraintsTarget() {
  const std::string digest = "sha256:" + std::string(64, 'a');
  return {
      {{"constraints",
        TryConstraint,
        {"a&b|c", "(a|b)&c,d", "[a|b]&c", "[(a&b)*2&c*1]"},
        {"a&", "((a)", "a*0"}},
       {"durations", TryDuration, {"5", "1:30", "2-03:04:05", "UNLIMITED"}, {"1:2:3:4", "1-"}},
       {"times",
        TryTime,
        {"now+5minutes", "2030-02-28T10:20:30", "12/31/30", "4pm", "teatime", "tomorrow"},
        {"2030-13-01", "25:00"}},
       {"memory", TryMemory, {"500", "2g", "4097K", "1TB"}, {"18446744073709551615T"}},
       {"signals", TrySpelling<ParseSignal, SignalName>, {"SIGUSR1", "term", "34"}, {"SIG"}},
       {"dependencies",
        TryDependencies,
        {"afterok:1:2_3,after:4+10,singleton", "afterany:1?aftercorr:2", "7"},
        {"afterok:1,after:2?after:3"}},
       {"cron times",
        TryCronTimes,
        {"1-5,30 8-17/2 * jan-mar wed", "0 0 29 2 *", "@weekly"},
        {"0 0 30 2 *"}},
       {"generic resources",
        TrySpelling<ParseGresList, FormatGresList>,
        {"gpu:a100:4,gres/bandwidth:10k,mps"},
        {"gpu:a:b:c", "gres", "gres/gres:2"}},
       {"licences", TrySpelling<ParseLicenses, FormatLicenses>, {"a:2,b@db,a"}, {"a:-1"}},
       {"mounts", TryMounts, {"/a:/b:ro+rprivate,./c,tmpfs:/d", "a :"}, {"/a:/b:odd"}},
       {"images",
        TrySpelling<ParseImageReference, FormatImageReference>,
        {"debian", "docker://ann@host:5000#a/b:1@" + digest, "host.org/a", "oci-archive:a",
         "./a.sqsh"},
        {"a:b:c", "a@sha256:0"}},
       {"documents of images",
        TryImageDocuments,
        {R"({"manifests":[{"platform":{"os":"linux","architecture":"amd64"},"digest":")" + digest +
             R"("}]})",
         R"({"architecture":"amd64","config":{"Env":["A=b"],"Entrypoint":["a"],"Cmd":null}})",
         R"({"auths":{"host":{"auth":"YTpi"}},"credHelpers":{"b":"c"},"credsStore":"d"})"},
        {"{"}}},
      Split("now + - : T / seconds hours days weeks today midnight noon am pm INFINITE afternotok: "
            "afterburstbuffer: @yearly */ 4294967295 9223372036854775807 18446744073709551615 "
            "docker-archive: gres: none \"layers\" \"size\"",
            ' ')};
}

}  // namespace drover::fuzz
