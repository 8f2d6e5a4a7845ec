#include "config/etcd_settings.h"

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "model/etcd_config.h"

namespace drover {
namespace {

constexpr uint32_t kShortestEtcdLeaseMs = 300;
constexpr uint32_t kLongestEtcdLeaseMs = 600'000;
constexpr uint32_t kLeastEtcdQuotaMib = 16;

bool IsEtcdOverTls(const std::string& endpoint) { return endpoint.starts_with("https://"); }

Result<std::string> ParseEtcdEndpoint(std::string url) {
  const Error malformed = Fail("{} is not http://HOST:PORT or https://HOST:PORT", Quoted(url));
  if (!IsEtcdOverTls(url) && !url.starts_with("http://")) return malformed;
  if (url.ends_with('/')) url.pop_back();
  const size_t start = url.find(':') + sizeof "://" - 1;
  const size_t colon = url.rfind(':');
  if (colon <= start || url.find_first_of("/@?# ", start) != std::string::npos) return malformed;
  const Result<uint64_t> port = ParseUnsigned(url.substr(colon + 1), UINT16_MAX);
  if (!port.ok() || *port == 0) return malformed;
  return url;
}

Status SetEtcdParameter(EtcdConfig& etcd, const std::string& item, const std::string& folder) {
  const size_t equals = item.find('=');
  ASSIGN_OR_RETURN(
      const size_t which,
      ParseChoice(item.substr(0, equals), "ca_file,cert_file,key_file,prefix,lease_ms,quota_mib"));
  const std::string text = equals == std::string::npos ? "" : item.substr(equals + 1);
  if (text.empty()) return Fail("{} needs a value", Quoted(item));
  const std::array files = {&etcd.authority_file, &etcd.certificate_file, &etcd.key_file};
  uint32_t number = 0;
  if (which < files.size()) {
    *files.at(which) = JoinPath(folder, text);
  } else if (StartsWithIgnoreCase(item, "prefix")) {
    etcd.prefix = text.ends_with('/') ? text : fmt::format("{}/", text);
  } else if (StartsWithIgnoreCase(item, "lease_ms")) {
    RETURN_IF_ERROR(SetNumber(number, text, kShortestEtcdLeaseMs, kLongestEtcdLeaseMs));
    etcd.lease = Duration(number);
  } else {
    RETURN_IF_ERROR(SetNumber(number, text, kLeastEtcdQuotaMib));
    etcd.quota_mib = number;
  }
  return {};
}

}  // namespace

Status SetEtcdEndpoints(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  EtcdConfig etcd{.prefix = fmt::format("/drover/{}/", draft.config.node_settings.cluster_name)};
  for (const std::string& item : SplitList(value)) {
    ASSIGN_OR_RETURN(etcd.endpoints.emplace_back(), ParseEtcdEndpoint(item));
  }
  if (!etcd.endpoints.empty()) draft.config.etcd = Share(std::move(etcd));
  return {};
}

Status SetEtcdParameters(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  const std::vector<std::string> items = SplitList(value);
  if (items.empty()) return {};
  if (!draft.config.etcd) return Fail("it means nothing without DroverEtcdEndpoints");
  EtcdConfig etcd = *draft.config.etcd;
  for (const std::string& item : items)
    RETURN_IF_ERROR(SetEtcdParameter(etcd, item, ParentFolder(draft.config.path)));
  if (etcd.certificate_file.empty() != etcd.key_file.empty())
    return Fail("cert_file and key_file go together");
  if ((!etcd.authority_file.empty() || !etcd.key_file.empty()) &&
      !std::ranges::all_of(etcd.endpoints, IsEtcdOverTls))
    return Fail("ca_file and cert_file need endpoints that all start with https://");
  draft.config.etcd = Share(std::move(etcd));
  return {};
}

}  // namespace drover
