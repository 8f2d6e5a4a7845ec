// The JSON object that a page is sent. site/types.d.ts describes each page's.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "base/time.h"

namespace drover::dashboard {

// Times and durations are in milliseconds, and null if they are not set or are unlimited.
class PageData {
 public:
  PageData() { json_.BeginObject(); }
  PageData(const PageData&) = delete;
  PageData& operator=(const PageData&) = delete;
  ~PageData() = default;

  PageData& Put(std::string_view key, const auto& value) {
    json_.Key(key);
    Write(value);
    return *this;
  }

  // `fill` puts the members, as does `fill(item)` in the next.
  void PutObject(std::string_view key, const auto& fill) {
    json_.Key(key).BeginObject();
    fill();
    json_.EndObject();
  }

  void PutObjects(std::string_view key, const auto& items, const auto& fill) {
    json_.Key(key).BeginArray();
    for (const auto& item : items) {
      json_.BeginObject();
      fill(item);
      json_.EndObject();
    }
    json_.EndArray();
  }

  void PutList(std::string_view key, const auto& values) {
    json_.Key(key).BeginArray();
    for (const auto& value : values) Write(value);
    json_.EndArray();
  }

  std::string Finish() {
    json_.EndObject();
    CHECK(json_.Finish().ok());
    return std::move(text_);
  }

 private:
  void Write(std::string_view text) { json_.String(text); }
  void Write(Time time) { IsSet(time) ? Write(time.time_since_epoch()) : json_.Null(); }
  void Write(Duration length) {
    length < kUnlimited ? json_.Integer(length.count()) : json_.Null();
  }
  void Write(std::same_as<bool> auto flag) { json_.Bool(flag); }
  void Write(std::floating_point auto number) { json_.Real(number); }
  template <std::integral Number>
    requires(!std::same_as<Number, bool>)
  void Write(Number number) {
    json_.Integer(static_cast<int64_t>(number));
  }
  template <class T>
  void Write(const std::optional<T>& value) {
    value ? Write(*value) : json_.Null();
  }

  std::string text_;
  JsonWriter json_{[this](std::string_view bytes) {
                     text_ += bytes;
                     return Status();
                   },
                   {.indented = false}};
};

}  // namespace drover::dashboard
