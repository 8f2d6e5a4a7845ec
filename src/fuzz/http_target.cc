// What the gateway reads from anyone: HTTP requests, their tokens and their JSON.

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "controller/jwt.h"
#include "fuzz/lab.h"
#include "fuzz/own_files.h"
#include "fuzz/target.h"
#include "gateway/job_description.h"
#include "gateway/request_body.h"
#include "http/conversation.h"

namespace drover::fuzz {
namespace {

constexpr std::string_view kFuzzSecret = "0123456789abcdef0123456789abcdef";

// Puts the caller's text into a header, as a redirection does.
void EchoInHeader(HttpExchange& exchange) {
  const HttpHead& head = exchange.head();
  CHECK(head.path.starts_with('/') && head.path.find('\0') == std::string::npos);
  if (!exchange.ReadBody().ok()) return;
  const std::string echo = fmt::format("{}{}{}", head.path, head.Parameter("q").value_or(""),
                                       head.Cookie("session").value_or(""));
  exchange.Respond(200, "", "", {{"X-Echo", echo}});
}

std::string AnswersTo(std::string_view requests) {
  std::array<int, 2> ends{};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  const Fd caller(ends[0]);
  const Fd server(ends[1]);
  const Fd aborted(eventfd(0, EFD_NONBLOCK));
  CHECK(WriteAll(caller.get(), requests).ok() && shutdown(caller.get(), SHUT_WR) == 0);
  ServerSocket socket(server.get(), nullptr);
  const HttpLimits limits{.head_bytes = 1024, .body_bytes = 512, .stall_time = Duration(1)};
  Converse({socket, aborted.get(), limits, EchoInHeader, [](bool) {}});
  shutdown(server.get(), SHUT_WR);
  return *ReadAll(caller.get(), size_t{1} << 20);
}

// Returns whether there were requests, and none was refused. No text may add a line to an answer.
bool TryHttp(std::string_view requests) {
  constexpr std::array<std::string_view, 6> kLines = {
      "HTTP/1.1 100 ",       "HTTP/1.1 200 ",      "X-Echo: ", "X-Content-Type-Options: ",
      "Connection: close\r", "Content-Length: 0\r"};
  const std::string answers = AnswersTo(requests.substr(0, size_t{16} << 10));
  for (std::string_view rest = answers; !rest.empty();) {
    const std::string_view line = TakeLine(rest);
    if (line.starts_with("HTTP/1.1 4")) return false;
    CHECK(line.find('\r') == line.size() - 1);
    CHECK(line.size() == 1 ||
          std::ranges::any_of(kLines, [&](auto start) { return line.starts_with(start); }));
  }
  return !answers.empty();
}

Result<SubmitJob> SubmissionInBody(std::string_view json) {
  ASSIGN_OR_RETURN(const BodyValue body, ParseBody(json));
  return ReadSubmission(body);
}

// The gateway's files are not its callers'.
bool TrySubmissionBody(std::string_view json) {
  const size_t attempts = OpenAttempts();
  const Result<SubmitJob> submission = SubmissionInBody(json);
  CHECK(OpenAttempts() == attempts);
  if (!Accepted(submission)) return false;
  Lab lab;
  const bool granted = lab.Ask(*submission);
  lab.Inspect();
  return granted;
}

bool TryUpdateBody(std::string_view json) {
  const size_t attempts = OpenAttempts();
  const Result<BodyValue> body = ParseBody(json);
  const bool read = Accepted(body) && Accepted(ReadJobUpdate(*body));
  CHECK(OpenAttempts() == attempts);
  return read;
}

Result<TokenClaims> Verified(std::string_view token) {
  return VerifyToken(token, {.secret = std::string(kFuzzSecret), .user_claim = "name"}, kFuzzTime);
}

// Only ann's token was ever signed.
bool TryToken(std::string_view token) {
  const Result<TokenClaims> claims = Verified(token);
  CHECK(!claims.ok() || claims->user == "ann");
  return Accepted(claims);
}

std::string InBase64Url(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// A header, and on the next line claims, which are given a true signature.
bool TrySignedClaims(std::string_view text) {
  std::string token = InBase64Url(TakeLine(text)) + '.';
  token += InBase64Url(text);
  std::array<char, 32> signature{};
  HMAC(EVP_sha256(), kFuzzSecret.data(), static_cast<int>(kFuzzSecret.size()),
       reinterpret_cast<const unsigned char*>(token.data()), token.size(),
       reinterpret_cast<unsigned char*>(signature.data()), nullptr);
  const Result<TokenClaims> claims =
      Verified(token + '.' + InBase64Url({signature.data(), signature.size()}));
  CHECK(!claims.ok() || (!claims->user.empty() && claims->expires > kFuzzTime));
  return Accepted(claims);
}

bool TryKeySet(std::string_view json) { return Accepted(ParseKeySet(json)); }

std::vector<std::string> HttpWords() {
  std::vector<std::string> words = Split(
      "\r\n|HEAD |HTTP/1.0|Content-Length: |Transfer-Encoding: chunked\r\n|Connection: close\r\n|"
      "%0d%0a|%00|true|null|1e99|-1|9223372036854775807|\"infinite\":|\"jobs\":|\"nbf\":|RS256|"
      "none",
      '|');
  for (const FieldSpec& field : JobDescriptionFields())
    words.push_back(fmt::format("\"{}\":", field.name));
  return words;
}

}  // namespace

Target HttpTarget() {
  const std::string token =
      SignToken({"ann", kFuzzTime, kFuzzTime + std::chrono::hours(1)}, kFuzzSecret);
  const std::string header = "{\"alg\":\"HS256\",\"typ\":\"JWT\"}\n";
  return {
      {{"requests",
        TryHttp,
        {"GET /a%20b?q=%0d%0aA:+b&r HTTP/1.1\r\nCookie: a=b; session=c\r\n\r\nHEAD / "
         "HTTP/1.0\r\n\r\n",
         "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n{}",
         "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\n{}\r\n0\r\nA: b\r\n\r\n"},
        {"GET /%00 HTTP/1.1\r\n\r\n", "GET /"}},
       {"submissions",
        TrySubmissionBody,
        {R"({"job":{"script":"#!/bin/sh\n","current_working_directory":"/","environment":["A=b"],)"
         R"("tasks":2,"time_limit":{"set":true,"number":5},"required_nodes":["n1"],"array":"0-1",)"
         R"("tres_per_node":"gres/gpu:1","begin_time":1900000000}})"},
        {R"({"job":{"nonsense":1}})", "[]"}},
       {"updates",
        TryUpdateBody,
        {R"({"name":"a","time_limit":5,"hold":true})"},
        {R"({"hold":3})"}},
       {"tokens", TryToken, {token}, {token + 'A', "a.b.c"}},
       {"claims",
        TrySignedClaims,
        {header + R"({"sun":"ann","iat":1,"exp":1900000000})",
         header + R"({"name":"bob","exp":1900000000,"drover_uid":"5","drover_gid":"5"})"},
        {header + R"({"sun":"ann","exp":1})", "{\"alg\":\"none\"}\n{}"}},
       {"key sets",
        TryKeySet,
        {R"({"keys":[{"kty":"RSA","alg":"RS256","kid":"a","e":"AQAB","n":")" +
         InBase64Url(std::string(256, '\xC1')) + R"("}]})"},
        {R"({"keys":1})"}}},
      HttpWords()};
}

}  // namespace drover::fuzz
