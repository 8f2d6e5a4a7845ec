#include "base/delta.h"

#include <gtest/gtest.h>

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/time.h"

namespace drover {
namespace {

struct Inner {
  std::string text;
  int32_t number = 0;
  FIELDS(text, number)
};

struct Outer {
  uint64_t id = 0;
  Inner inner;
  Shared<Inner> shared = Share(Inner());
  std::optional<Shared<Inner>> maybe;
  std::vector<Inner> list;
  double weight = 0;
  Time time;
  std::string tail;
  FIELDS(id, inner, shared, maybe, list, weight, time, tail)
};

// Outer, as an earlier release might have had it.
struct OlderOuter {
  uint64_t id = 0;
  Inner inner;
  FIELDS(id, inner)
};

Inner RandomInner(std::mt19937& random) {
  Inner inner;
  inner.text.resize(random() % 8 == 0 ? 300 : random() % 5);
  for (char& letter : inner.text) letter = random() % 2 == 0 ? 'a' : 'b';
  inner.number = static_cast<int32_t>(random() % 3) - 1;
  return inner;
}

Outer RandomOuter(std::mt19937& random) {
  Outer outer{.id = random() % 2};
  outer.inner = RandomInner(random);
  outer.shared = Share(RandomInner(random));
  if (random() % 2 == 0) outer.maybe = Share(RandomInner(random));
  for (auto count = random() % 3; count > 0; --count) outer.list.push_back(RandomInner(random));
  outer.weight = static_cast<double>(random() % 2) / 3;
  outer.time = Time(Duration(random() % 2));
  outer.tail = RandomInner(random).text;
  return outer;
}

TEST(Delta, TurnsAnyValueIntoAnyOtherAndBackAndLeavesTheBaseAlone) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const Outer base = RandomOuter(random);
    const std::string base_bytes = EncodeMessage(base);
    Outer value = base;
    for (int use = 0; use < 10; ++use) {
      const Outer wanted = RandomOuter(random);
      std::string bytes;
      AppendDelta(base, wanted, bytes);
      ASSERT_TRUE(ApplyDelta(bytes, value).ok());
      ASSERT_EQ(EncodeMessage(value), EncodeMessage(wanted));
      const Shared<Inner> kept = use % 3 == 0 ? value.shared : wanted.shared;
      UndoDelta(bytes, base, value);
      ASSERT_EQ(EncodeMessage(value), base_bytes);
      ASSERT_EQ(EncodeMessage(base), base_bytes);
      ASSERT_EQ(kept->text, wanted.shared->text);
    }
  }
}

TEST(Delta, HoldsOnlyWhatDiffers) {
  const Outer from{.id = 1, .tail = std::string(500, 'x') + "1" + std::string(500, 'y')};
  Outer to = from;
  std::string bytes;
  AppendDelta(from, to, bytes);
  EXPECT_EQ(bytes, "");
  to.tail[500] = '2';
  AppendDelta(from, to, bytes);
  EXPECT_EQ(bytes.size(), 7U);
}

TEST(Delta, ChainIsReadByThisReleaseAndAnEarlierOne) {
  std::mt19937 random(2);
  std::vector<Outer> values;
  std::string chain;
  auto previous = StartOfChain<Outer>();
  for (int i = 0; i < 50; ++i) {
    values.push_back(i % 7 == 0 ? previous : RandomOuter(random));
    AppendToChain(previous, values.back(), chain);
    previous = values.back();
  }
  std::vector<Outer> read;
  ASSERT_TRUE(ReadChain<Outer>(chain, [&](const Outer& value) { read.push_back(value); }).ok());
  EXPECT_EQ(EncodeMessage(List<Outer>{read}), EncodeMessage(List<Outer>{values}));
  size_t count = 0;
  ASSERT_TRUE(ReadChain<OlderOuter>(chain, [&](const OlderOuter& value) {
                EXPECT_EQ(value.inner.text, values.at(count++).inner.text);
              }).ok());
  EXPECT_EQ(count, values.size());
}

TEST(Delta, RefusesDamage) {
  Inner inner{.text = "ab"};
  EXPECT_FALSE(ApplyDelta("\x0a\x02\x02\x01", inner).ok());  // It keeps more than there is.
  EXPECT_FALSE(ApplyDelta("\x0a\x09\x01", inner).ok());      // It is cut short.
  EXPECT_FALSE(ApplyDelta("\x08\x01", inner).ok());          // A number for a text.
  EXPECT_FALSE(ApplyDelta("\x10\x01\x10\x01", inner).ok());  // A field twice.
}

}  // namespace
}  // namespace drover
