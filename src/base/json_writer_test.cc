#include "base/json_writer.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/wording.h"

namespace drover {
namespace {

std::string Written(const std::function<void(JsonWriter&)>& write) {
  std::string text;
  JsonWriter json([&](std::string_view bytes) {
    text += bytes;
    return Status();
  });
  write(json);
  EXPECT_TRUE(json.Finish().ok());
  return text;
}

std::string AsJson(std::string_view text) {
  const std::string line = Written([&](JsonWriter& json) { json.String(text); });
  return line.substr(1, line.size() - 3);
}

TEST(JsonWriter, NestsAndIndents) {
  EXPECT_EQ(Written([](JsonWriter& json) {
              json.BeginObject();
              json.Key("none").BeginArray();
              json.EndArray();
              json.Key("some").BeginArray();
              json.Integer(-1);
              json.Unsigned(UINT64_MAX);
              json.Real(0.25);
              json.Real(std::nan(""));
              json.EndArray();
              json.Key("yes").Bool(true);
              json.EndObject();
            }),
            "{\n  \"none\": [],\n  \"some\": [\n    -1,\n    18446744073709551615,\n    0.25,\n"
            "    null\n  ],\n  \"yes\": true\n}\n");
}

TEST(JsonWriter, EscapesWhatJsonOrATerminalWouldActOn) {
  EXPECT_EQ(AsJson(std::string("\"\\\n\x1b\x7f\0", 6)), R"(\"\\\n\u001b\u007f\u0000)");
  EXPECT_EQ(AsJson("\xc2\x9b\xe2\x80\xa8"), R"(\u009b\u2028)");
  EXPECT_EQ(AsJson("é日\xf0\x9f\x98\x80"), "é日\xf0\x9f\x98\x80");
}

TEST(JsonWriter, ReplacesEachByteThatIsNotUtf8) {
  EXPECT_EQ(AsJson("\xff\xc3\""), R"(\ufffd\ufffd\")");
  EXPECT_EQ(AsJson("\xc0\xaf"), R"(\ufffd\ufffd)");
  EXPECT_EQ(AsJson("\xed\xa0\x80"), R"(\ufffd\ufffd\ufffd)");
  EXPECT_EQ(AsJson("\xf4\x90\x80\x80"), R"(\ufffd\ufffd\ufffd\ufffd)");
  EXPECT_EQ(AsJson("a\xe6\x97"), R"(a\ufffd\ufffd)");
}

TEST(JsonWriter, IndentsAlikeWhereverTheTextIsCut) {
  const auto write = [](JsonWriter& json, bool flushes) {
    json.BeginArray();
    for (const char* text : {"a\\", "\",[{:"}) {
      json.BeginObject();
      if (flushes) json.Flush();
      json.PlainKey("k").String(text + std::string(100'000, '"'));
      json.PlainKey("n").Wrapped(R"({"a":[],"b":)", UINT64_MAX, "}");
      json.EndObject();
    }
    json.EndArray();
  };
  const std::string whole = Written([&](JsonWriter& json) { write(json, false); });
  EXPECT_EQ(Written([&](JsonWriter& json) { write(json, true); }), whole);
  EXPECT_TRUE(
      whole.ends_with("\\\"\",\n    \"n\": {\n      \"a\": [],\n"
                      "      \"b\": 18446744073709551615\n    }\n  }\n]\n"));
}

TEST(JsonWriter, CompactTextHasNoBlanks) {
  std::string text;
  JsonWriter json(
      [&](std::string_view bytes) {
        text += bytes;
        return Status();
      },
      {.indented = false});
  json.BeginObject();
  json.PlainKey("least").Integer(INT64_MIN);
  json.Key("a b").String("c d");
  json.EndObject();
  EXPECT_TRUE(json.Finish().ok());
  EXPECT_EQ(text, "{\"least\":-9223372036854775808,\"a b\":\"c d\"}\n");
}

TEST(JsonWriter, StreamsAndStopsAtTheFirstError) {
  int calls = 0;
  JsonWriter json([&](std::string_view) { return ++calls == 2 ? Status(Fail("full")) : Status(); });
  json.BeginArray();
  for (int i = 0; i < 50'000; ++i) json.Integer(i);
  json.EndArray();
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(json.Finish().error().message, "full");
  EXPECT_EQ(calls, 2);
}

TEST(Wording, SpellsNumbersAndDurations) {
  EXPECT_EQ(Counted(1, "node") + ", " + Counted(1234567, "job"), "1 node, 1,234,567 jobs");
  EXPECT_EQ(Spoken(Duration(-5)), "0 s");
  EXPECT_EQ(Spoken(Duration(59'700)), "1 min");
  EXPECT_EQ(Spoken(std::chrono::seconds(3725)), "1 h 2 min");
  EXPECT_EQ(Spoken(std::chrono::hours(76)), "3 d 4 h");
}

}  // namespace
}  // namespace drover
