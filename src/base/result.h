// Errors as values, and the check that stops the process when an invariant breaks.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/fields.h"

namespace drover {

// Only the kinds that some caller tells apart.
enum class ErrorCode : uint8_t {
  kFailed,
  kNotFound,
  kDenied,
  kNoSuchJob,
  kJobFinished,
  kJobPending,
  kBusy,         // The same request may succeed later.
  kUnreachable,  // No daemon could be reached.
  kTimedOut,     // A daemon was reached and did not answer.
  kInterrupted,
  kUsage,            // A command line that cannot be parsed.
  kUnauthenticated,  // One end of a connection could not prove who it is.
};

struct Error {
  ErrorCode code = ErrorCode::kFailed;
  // Starts with Slurm's phrase where it has one; any explanation follows after ": ".
  std::string message;
  FIELDS(code, message)
};

template <class... Args>
Error Fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::vformat(format, fmt::make_format_args(args...))};
}

template <class... Args>
Error Fail(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorCode::kFailed, fmt::vformat(format, fmt::make_format_args(args...))};
}

Error ErrorFromErrno(int number, const std::string& action);

// "ACTION: description of errno". ENOENT becomes kNotFound, EACCES and EPERM kDenied.
template <class... Args>
Error SystemError(fmt::format_string<Args...> action, Args&&... args) {
  const int number = errno;
  return ErrorFromErrno(number, fmt::vformat(action, fmt::make_format_args(args...)));
}

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

// Stays on in release builds. No input may be able to trip one.
#define CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::drover::CheckFailed(#condition, __FILE__, __LINE__))

// Success is `return {};`.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_.has_value(); }
  const Error& error() const { return *error_; }

 private:
  std::optional<Error> error_;
};

template <class T>
class [[nodiscard]] Result {
 public:
  Result(const T& value) : value_(value) {}
  Result(T&& value) : value_(std::move(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return value_.has_value(); }
  const Error& error() const { return error_; }
  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  std::optional<T> value_;
  Error error_;
};

#define RETURN_IF_ERROR(expression)                            \
  do {                                                         \
    if (const auto& outcome_ = (expression); !outcome_.ok()) { \
      return outcome_.error();                                 \
    }                                                          \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define DROVER_PASTE(a, b) a##b
#define DROVER_RESULT_NAME(line) DROVER_PASTE(result_on_line_, line)
#define DROVER_ASSIGN(name, target, ...) \
  auto name = (__VA_ARGS__);             \
  if (!name.ok()) return name.error();   \
  target = *std::move(name)
#define ASSIGN_OR_RETURN(target, ...) \
  DROVER_ASSIGN(DROVER_RESULT_NAME(__LINE__), target, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace drover
