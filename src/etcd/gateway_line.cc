#include "etcd/gateway_line.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "etcd/silence.h"
#include "http/client.h"

namespace drover {
namespace {

using Json = nlohmann::json;

// An answer that keeps coming may take this many times as long as one that does not begin.
constexpr int kTimeoutsForWholeAnswer = 30;
// gRPC's InvalidArgument, PermissionDenied, FailedPrecondition, OutOfRange and Unauthenticated.
constexpr std::array<int64_t, 5> kFinalGrpcCodes = {3, 7, 9, 11, 16};

void AppendField(std::string& out, std::string_view name, std::string_view bytes) {
  out += fmt::format(R"("{}":")", name);
  const size_t start = out.size();
  out.resize(start + (bytes.size() + 2) / 3 * 4 + 1);
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&out[start]),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  out.back() = '"';
}

void BeginElement(std::string& out, std::string_view opening) {
  if (out.back() != '[') out.push_back(',');
  out += opening;
}

void AppendRanges(std::string& out, std::string_view opening,
                  const std::vector<EtcdTxn::Range>& ranges) {
  for (const EtcdTxn::Range& range : ranges) {
    BeginElement(out, opening);
    AppendField(out, "key", range.key);
    if (!range.end.empty()) {
      out.push_back(',');
      AppendField(out, "range_end", range.end);
    }
    if (range.limit != 0) out += fmt::format(R"(,"limit":"{}")", range.limit);
    if (range.keys_only) out += R"(,"keys_only":true)";
    out.append(2, '}');
  }
}

std::string SpellTxn(const EtcdTxn& txn) {
  std::string out = R"({"compare":[)";
  for (const EtcdTxn::Condition& condition : txn.conditions) {
    BeginElement(out, fmt::format(R"({{"target":"MOD","mod_revision":"{}",)", condition.revision));
    AppendField(out, "key", condition.key);
    out.push_back('}');
  }
  out += R"(],"success":[)";
  AppendRanges(out, R"({"request_delete_range":{)", txn.removals);
  for (const EtcdTxn::Put& put : txn.puts) {
    BeginElement(out, R"({"request_put":{)");
    AppendField(out, "key", put.key);
    out.push_back(',');
    AppendField(out, "value", put.value);
    out.append(2, '}');
  }
  AppendRanges(out, R"({"request_range":{)", txn.reads);
  out += R"(],"failure":[)";
  AppendRanges(out, R"({"request_range":{)", txn.reads_if_not);
  out.push_back(']');
  out.push_back('}');
  return out;
}

// The gateway leaves out what is zero or empty, and writes 64-bit numbers as strings.
const Json& MemberOf(const Json& object, const char* name) {
  static const Json none;
  const auto found = object.find(name);
  return found == object.end() ? none : *found;
}

std::string_view TextOf(const Json& value) {
  return value.is_string() ? value.get_ref<const std::string&>() : std::string_view();
}

int64_t NumberOf(const Json& value) {
  if (value.is_number_integer()) return value.get<int64_t>();
  const Result<int64_t> number = ParseSigned(TextOf(value), 0, INT64_MAX);
  return number.ok() ? *number : 0;
}

Error NotEtcd() { return Fail(ErrorCode::kUnreachable, "its answer is not that of etcd 3.4 on"); }

Result<std::string> BytesOf(const Json& value) {
  std::string_view text = TextOf(value);
  if (text.size() % 4 != 0) return NotEtcd();
  std::string bytes(text.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()),
                      static_cast<int>(text.size())) != static_cast<int>(bytes.size()))
    return NotEtcd();
  for (; text.ends_with('=') && !bytes.empty(); text.remove_suffix(1)) bytes.pop_back();
  return bytes;
}

class GatewayLine final : public EtcdLine {
 public:
  GatewayLine(std::vector<std::string> endpoints, std::unique_ptr<HttpClient> http)
      : endpoints_(std::move(endpoints)), http_(std::move(http)) {}

  Result<EtcdOutcome> Execute(size_t member, const EtcdTxn& txn, Duration timeout) override {
    ASSIGN_OR_RETURN(const Json answer, Ask(member, "kv/txn", SpellTxn(txn), timeout));
    EtcdOutcome outcome{MemberOf(answer, "succeeded") == true,
                        NumberOf(MemberOf(MemberOf(answer, "header"), "revision"))};
    for (const Json& response : MemberOf(answer, "responses")) {
      const Json& range = MemberOf(response, "response_range");
      if (range.is_null()) continue;
      std::vector<EtcdItem>& items = outcome.reads.emplace_back();
      for (const Json& pair : MemberOf(range, "kvs")) {
        EtcdItem& item = items.emplace_back();
        ASSIGN_OR_RETURN(item.key, BytesOf(MemberOf(pair, "key")));
        ASSIGN_OR_RETURN(item.value, BytesOf(MemberOf(pair, "value")));
        item.revision = NumberOf(MemberOf(pair, "mod_revision"));
      }
    }
    const size_t expected = (outcome.succeeded ? txn.reads : txn.reads_if_not).size();
    if (outcome.revision == 0 || outcome.reads.size() != expected) return NotEtcd();
    return outcome;
  }

  Status Compact(size_t member, int64_t revision, Duration timeout) override {
    const Result<Json> answer =
        Ask(member, "kv/compaction", fmt::format(R"({{"revision":"{}"}})", revision), timeout);
    if (answer.ok() || answer.error().message.ends_with("has been compacted")) return {};
    return answer.error();
  }

  Result<EtcdMemberStatus> Examine(size_t member, Duration timeout) override {
    ASSIGN_OR_RETURN(const Json answer, Ask(member, "maintenance/status", "{}", timeout));
    const Json& leader = MemberOf(answer, "leader");
    return EtcdMemberStatus{
        static_cast<uint64_t>(NumberOf(MemberOf(answer, "dbSizeInUse"))),
        !leader.is_null() && leader == MemberOf(MemberOf(answer, "header"), "member_id")};
  }

 private:
  Result<Json> Ask(size_t member, std::string_view path, std::string body, Duration timeout) {
    const Result<HttpClient::Answer> answer = http_->Send(
        {.method = "POST",
         .url = fmt::format("{}/v3/{}", endpoints_.at(member), path),
         // A member without a quorum then says so at once.
         .headers = {{"Content-Type", "application/json"}, {"Grpc-Metadata-Hasleader", "true"}},
         .body = std::move(body),
         .connect_timeout = timeout,
         .timeout = timeout * kTimeoutsForWholeAnswer,
         .silence_timeout = timeout});
    if (!answer.ok()) {
      const ErrorCode code = answer.error().code;
      if (code == ErrorCode::kTimedOut) return EtcdSilence();
      return Fail(ErrorCode::kUnreachable, "{}",
                  code == ErrorCode::kUnreachable ? "no connection" : answer.error().message);
    }
    Json json = Json::parse(answer->body, nullptr, false);
    if (answer->status == 200 && json.is_object()) return json;
    const std::string_view message = TextOf(MemberOf(json, "message"));
    if (message.empty()) {
      return Fail(ErrorCode::kUnreachable, "HTTP status {}, {}", answer->status,
                  Quoted(Trim(answer->body)));
    }
    if (message.ends_with("database space exceeded")) {
      return Fail(
          "etcd is out of space; compact and defragment it, and run `etcdctl alarm disarm`");
    }
    const bool is_final = std::ranges::count(kFinalGrpcCodes, NumberOf(MemberOf(json, "code"))) > 0;
    return Fail(is_final ? ErrorCode::kFailed : ErrorCode::kUnreachable, "{}", Printable(message));
  }

  const std::vector<std::string> endpoints_;
  const std::unique_ptr<HttpClient> http_;
};

}  // namespace

Result<std::unique_ptr<EtcdLine>> OpenGatewayLine(const EtcdConfig& config) {
  ASSIGN_OR_RETURN(std::unique_ptr<HttpClient> http,
                   HttpClient::Make({.authority_file = config.authority_file,
                                     .certificate_file = config.certificate_file,
                                     .key_file = config.key_file}));
  return std::unique_ptr<EtcdLine>(
      std::make_unique<GatewayLine>(config.endpoints, std::move(http)));
}

}  // namespace drover
