#include "controller/completion_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

Result<std::string> TailOf(const Fd& file, size_t bytes) {
  const off_t size = lseek(file.get(), 0, SEEK_END);
  // A pipe or a terminal has none.
  if (size <= 0) return std::string();
  lseek(file.get(), std::max<off_t>(size - static_cast<off_t>(bytes), 0), SEEK_SET);
  return ReadAll(file.get(), 2 * bytes);
}

}  // namespace

Status AppendCompletions(const std::string& path, const std::vector<std::string>& lines,
                         bool again) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDWR | O_APPEND | O_CREAT, 0644));
  std::string text;
  std::set<std::string, std::less<>> written;
  if (again) {
    size_t bytes = 0;
    for (const std::string& line : lines) bytes += line.size();
    // Twice, for the pieces of lines that failed tries have left among them.
    ASSIGN_OR_RETURN(const std::string tail, TailOf(file, 2 * bytes));
    for (const std::string& line : Split(tail, '\n')) written.insert(line + '\n');
    if (!tail.empty() && !tail.ends_with('\n')) text.push_back('\n');
  }
  for (const std::string& line : lines) {
    if (!written.contains(line)) text += line;
  }
  if (const Status sent = WriteAll(file.get(), text); !sent.ok())
    return Fail("{}: {}", path, sent.error().message);
  if (fdatasync(file.get()) != 0 && errno != EINVAL) return SystemError("cannot sync {}", path);
  return {};
}

}  // namespace drover
