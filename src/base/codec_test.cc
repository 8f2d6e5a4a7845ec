#include "base/codec.h"

#include <gtest/gtest.h>

#include <protozero/pbf_writer.hpp>

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/time.h"

namespace drover {
namespace {

using namespace std::string_literals;

struct Small {
  uint8_t number = 0;
  std::string text;
  bool operator==(const Small&) const = default;
  FIELDS(number, text)
};

// Small, as a later release might have it.
struct Grown {
  uint8_t number = 0;
  std::string text;
  std::vector<Small> list;
  int32_t preset = 7;
  FIELDS(number, text, list, preset)
};

struct Nothing {};

struct Everything {
  bool flag = false;
  int64_t negative = 0;
  ErrorCode kind{};
  Time time;
  std::optional<uint32_t> maybe;
  std::optional<List<std::string>> maybe_list;
  std::vector<uint64_t> numbers;
  Shared<Small> shared;
  std::variant<std::monostate, Small, Nothing> choice;
  FIELDS(flag, negative, kind, time, maybe, maybe_list, numbers, shared, choice)
};

Everything Filled() {
  return {.flag = true,
          .negative = INT64_MIN,
          .kind = ErrorCode::kBusy,
          .time = Time(Duration(1'700'000'000'123)),
          .maybe = 0,
          .maybe_list = List<std::string>(),
          .numbers = {0, UINT64_MAX, 0},
          .shared = Share(Small{255, "a\0\xff"s + std::string(200, 'x')}),
          .choice = Nothing()};
}

TEST(Codec, WritesProtobufsWireFormat) {
  EXPECT_EQ(EncodeMessage(Small{150, "hi"}), "\x08\x96\x01\x12\x02hi");
  EXPECT_EQ(EncodeMessage(Small()), "");
}

struct Leaf {
  std::string text;
  double real = 0;
  FIELDS(text, real)
};

struct Branch {
  Leaf leaf;
  std::vector<Leaf> leaves;
  uint64_t number = 0;
  FIELDS(leaf, leaves, number)
};

TEST(Codec, WritesWhatProtozeroDoesWhereALengthTakesAnotherByte) {
  for (const size_t around : {20, 128, 16'384}) {
    for (size_t length = around - 19; length < around + 4; ++length) {
      const std::string text(length, 'x');
      std::string expected;
      protozero::pbf_writer branch(expected);
      {
        protozero::pbf_writer leaf(branch, 1);
        leaf.add_bytes(1, text);
        leaf.add_double(2, -0.1);
      }
      branch.add_bytes(2, "", 0);
      branch.add_uint64(3, UINT64_MAX);
      EXPECT_EQ(EncodeMessage(Branch{{text, -0.1}, {Leaf()}, UINT64_MAX}), expected) << length;
    }
  }
}

TEST(Codec, EveryKindOfMemberComesBack) {
  const Everything sent = Filled();
  Everything got;
  ASSERT_TRUE(DecodeMessage(EncodeMessage(sent), got).ok());
  EXPECT_TRUE(got.flag);
  EXPECT_EQ(got.negative, sent.negative);
  EXPECT_EQ(got.kind, sent.kind);
  EXPECT_TRUE(got.time == sent.time);
  EXPECT_TRUE(got.maybe == 0U);
  EXPECT_TRUE(got.maybe_list && got.maybe_list->items.empty());
  EXPECT_EQ(got.numbers, sent.numbers);
  EXPECT_TRUE(*got.shared == *sent.shared);
  EXPECT_TRUE(std::holds_alternative<Nothing>(got.choice));
}

TEST(Codec, DecodingLeavesNothingOfTheOldValue) {
  Everything got = Filled();
  ASSERT_TRUE(DecodeMessage("", got).ok());
  ASSERT_NE(got.shared, nullptr);
  EXPECT_TRUE(*got.shared == Small());
  got.shared = nullptr;
  EXPECT_EQ(EncodeMessage(got), "");
}

TEST(Codec, ReleasesReadEachOthersMessages) {
  Small old;
  ASSERT_TRUE(DecodeMessage(EncodeMessage(Grown{1, "a", {{2, "b"}, {}}, -3}), old).ok());
  EXPECT_TRUE(old == Small({1, "a"}));
  Grown grown;
  ASSERT_TRUE(DecodeMessage(EncodeMessage(old), grown).ok());
  EXPECT_EQ(grown.text, "a");
  EXPECT_EQ(grown.preset, 0);

  std::variant<std::monostate, Small> fewer = Small();
  ASSERT_TRUE(DecodeMessage(EncodeMessage(Filled().choice), fewer).ok());
  EXPECT_EQ(fewer.index(), 0U);
}

TEST(Codec, RefusesDamagedInput) {
  const std::string damaged[] = {
      "\x08",                            // No value.
      "\x08\x80\x02",                    // 256 in a byte.
      "\x0a\x00"s,                       // Text for a number.
      "\x10\x01",                        // A number for text.
      "\x12\x05hi",                      // Text that runs past the end.
      "\x12\xff\xff\xff\xff\x0f",        // And far past it.
      "\x12\x00\x08\x01"s,               // Fields out of order.
      "\x08\x01\x08\x01",                // A field twice.
      "\x00\x00"s,                       // Field 0.
      "\x1f",                            // No such wire type.
      "\x08" + std::string(11, '\x80'),  // A number without end.
  };
  for (const std::string& bytes : damaged) {
    Small got;
    EXPECT_FALSE(DecodeMessage(bytes, got).ok()) << testing::PrintToString(bytes);
  }
}

TEST(Codec, WhateverADamagedMessageDecodesToIsAValidValue) {
  const std::string whole = EncodeMessage(Filled());
  for (size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string bytes = whole;
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << (bit % 8)));
    for (const std::string& input : {bytes, bytes.substr(0, bit / 8)}) {
      Everything got;
      if (!DecodeMessage(input, got).ok()) continue;
      Everything again;
      ASSERT_TRUE(DecodeMessage(EncodeMessage(got), again).ok());
      ASSERT_EQ(EncodeMessage(again), EncodeMessage(got));
    }
  }
}

TEST(Codec, ASmallInputCannotAskForMuchMemory) {
  const std::string bytes = EncodeMessage(Grown{.list = std::vector<Small>(1000)});
  Grown got;
  EXPECT_TRUE(DecodeMessage(bytes, got).ok());
  EXPECT_EQ(got.list.size(), 1000U);
  EXPECT_FALSE(DecodeMessage(bytes, got, 100 * sizeof(Small)).ok());
  EXPECT_LE(got.list.size(), 100U);
}

}  // namespace
}  // namespace drover
