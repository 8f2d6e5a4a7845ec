// The faults that a real API server can't be made to show on demand. tests/kubernetes has the rest.
#include "operator/api.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <deque>

#include "base/files.h"
#include "http/server.h"
#include "operator/evictions.h"
#include "operator/lease.h"
#include "operator/mirror.h"

namespace drover::kube {
namespace {

// Gives the answers in turn, and then holds each request.
class ScriptedServer : public testing::Test {
 protected:
  ScriptedServer() : server_(*HttpServer::Listen({})) {
    SetToken("first\n");
    server_->Serve([this](HttpExchange& exchange) { Answer(exchange); });
  }
  ~ScriptedServer() override {
    server_.reset();
    unlink(token_file_.c_str());
  }

  void SetToken(std::string_view token) { ASSERT_TRUE(ReplaceFile(token_file_, token, 0600).ok()); }
  Api Open() {
    return *Api::Open({fmt::format("http://127.0.0.1:{}", server_->port()), token_file_});
  }

  void Answer(HttpExchange& exchange) {
    const Result<std::string> body = exchange.ReadBody();
    std::unique_lock lock(mutex_);
    heads_.push_back(exchange.head());
    last_body_ = ParseJson(body.ok() ? *body : "");
    if (answers_.empty()) {
      lock.unlock();
      exhausted_.Wake();
      exchange.Pause(std::chrono::minutes(1));
      return;
    }
    exchange.Respond(answers_.front().first, "application/json", answers_.front().second);
    answers_.pop_front();
  }

  void Script(std::deque<std::pair<int, std::string>> answers) {
    const std::lock_guard lock(mutex_);
    answers_ = std::move(answers);
  }

  const std::string token_file_ = fmt::format("{}drover-token-{}", testing::TempDir(), getpid());
  std::mutex mutex_;
  std::deque<std::pair<int, std::string>> answers_;
  std::vector<HttpHead> heads_;
  Json last_body_;
  Alarm exhausted_;
  std::unique_ptr<HttpServer> server_;
};

std::string PodText(std::string_view name, int version) {
  return fmt::format(
      R"({{"metadata": {{"namespace": "hpc", "name": "{}", "resourceVersion": "{}"}}}})", name,
      version);
}

std::string EventText(std::string_view type, std::string_view object) {
  return fmt::format("{{\"type\": \"{}\", \"object\": {}}}\n", type, object);
}

std::string ListText(int version, std::string_view rest, std::string_view item) {
  return fmt::format(
      R"({{"metadata": {{"resourceVersion": "{}", "continue": "{}"}}, "items": [{}]}})", version,
      rest, item);
}

TEST_F(ScriptedServer, EachCallHasTheTokenOfTheMoment) {
  Script({{200, "{}"}, {403, R"({"message": "pods is forbidden"})"}});
  Api api = Open();
  EXPECT_TRUE(api.Get("/api").ok());
  SetToken("second");
  EXPECT_EQ(api.Get("/api").error().message, "pods is forbidden");
  EXPECT_EQ(heads_.at(0).Header("authorization"), "Bearer first");
  EXPECT_EQ(heads_.at(1).Header("authorization"), "Bearer second");
}

TEST_F(ScriptedServer, AMirrorResumesAndListsAgainOnlyWhenItsVersionIsGone) {
  Script({{200, ListText(5, "more", PodText("a", 1))},
          {200, ListText(5, "", PodText("b", 2))},
          {200, EventText("DELETED", PodText("a", 6)) + EventText("BOOKMARK", PodText("", 9)) +
                    R"({"type": "ADD)"},
          {500, ""},
          {200, EventText("ERROR", R"({"code": 410})")},
          {200, ListText(20, "", PodText("c", 15))}});
  const Mirror mirror(Open(), {kPods}, [](const std::string&) {});
  exhausted_.AwaitNews(std::chrono::minutes(1));
  const std::lock_guard lock(mutex_);
  std::vector<std::string_view> versions;
  versions.reserve(heads_.size());
  for (const HttpHead& head : heads_)
    versions.push_back(head.Parameter("resourceVersion").value_or("list"));
  EXPECT_THAT(versions, testing::ElementsAre("list", "list", "5", "9", "9", "list", "20"));
  EXPECT_EQ(heads_.at(1).Parameter("continue"), "more");
  ASSERT_EQ(mirror.List("hpc").size(), 1);
  EXPECT_EQ(NameOf(*mirror.List()[0]), "c");
}

TEST_F(ScriptedServer, TheWebhookAllowsAllAndMarksOnlyAWorkerThatIsEvictedInEarnest) {
  Script({{200, ListText(5, "", PodText("login", 1) + R"(, {"metadata": {"namespace": "hpc",
      "name": "worker", "uid": "u", "labels": {"app.kubernetes.io/component": "worker"}}})")}});
  World world{.access = {fmt::format("http://127.0.0.1:{}", server_->port()), token_file_}};
  world.mirrors[&kPods] =
      std::make_unique<Mirror>(Open(), Mirror::Scope{kPods}, [](const std::string&) {});
  exhausted_.AwaitNews(std::chrono::minutes(1));
  Script({{403, R"({"message": "forbidden"})"}, {200, "{}"}});
  const std::unique_ptr<HttpServer> webhook = *HttpServer::Listen({});
  webhook->Serve([&](HttpExchange& exchange) { AnswerEviction(world, "secret", exchange); });
  const std::unique_ptr<HttpClient> client = *HttpClient::Make({});
  const auto ask = [&](std::string_view path, std::string_view fields) {
    const HttpClient::Answer answer = *client->Send(
        {.method = "POST",
         .url = fmt::format("http://127.0.0.1:{}/{}", webhook->port(), path),
         .body = fmt::format(
             R"({{"request": {{"uid": "r", "namespace": "hpc", "subResource": "eviction", {}}}}})",
             fields)});
    return answer.status == 200 ? JsonText(At(ParseJson(answer.body), {"response"}))
                                : std::to_string(answer.status);
  };
  const std::string allowed = R"({"allowed":true,"uid":"r"})";
  EXPECT_EQ(ask("secreT", R"("name": "worker")"), "404");
  EXPECT_EQ(ask("secret", "]"), "400");
  for (const char* harmless :
       {R"("name": "login")", R"("name": "unknown")", R"("name": "worker", "dryRun": true)",
        R"("name": "worker", "object": {"deleteOptions": {"dryRun": ["All"]}})",
        R"("name": "worker", "object": {"deleteOptions": {"preconditions": {"uid": "old"}}})"})
    EXPECT_EQ(ask("secret", harmless), allowed) << harmless;
  EXPECT_THAT(ask("secret", R"("name": "worker")"),
              testing::HasSubstr("is not drained: forbidden"));
  EXPECT_EQ(ask("secret", R"("name": "worker")"), allowed);
  const std::lock_guard lock(mutex_);
  EXPECT_EQ(heads_.back().path, "/api/v1/namespaces/hpc/pods/worker");
  EXPECT_NE(AnnotationOf(last_body_, kEvictedAnnotation), "");
}

TEST_F(ScriptedServer, ALeaseIsTakenOnlyAfterItHasBeenSeenUnchangedForItsDuration) {
  using std::chrono::seconds;
  const auto held = [](std::string_view renewed) {
    return std::pair(
        200, fmt::format(R"({{"metadata": {{"name": "lease"}}, "spec": {{"holderIdentity": "other",
        "leaseDurationSeconds": 15, "renewTime": "{}"}}}})",
                         renewed));
  };
  Script({held("1970"),
          held("1971"),
          held("1971"),
          held("1971"),
          {409, ""},
          held("1971"),
          {200, "{}"},
          {500, ""}});
  LeaderLease lease(Open(), "hpc", "lease", "me");
  for (const int now : {100, 114, 128, 129}) {
    EXPECT_TRUE(lease.Contend(seconds(now)).ok());
    EXPECT_FALSE(lease.Leads(seconds(now))) << now;
  }
  EXPECT_TRUE(lease.Contend(seconds(130)).ok());
  EXPECT_EQ(TextAt(last_body_, {"spec", "holderIdentity"}), "me");
  EXPECT_FALSE(lease.Contend(seconds(139)).ok());
  EXPECT_TRUE(lease.Leads(seconds(139)));
  EXPECT_FALSE(lease.Leads(seconds(140)));
}

}  // namespace
}  // namespace drover::kube
