#include "store/fencing.h"

#include <string_view>
#include <utility>
#include <vector>

#include "base/files.h"
#include "store/file_series.h"

namespace drover {
namespace {

constexpr std::string_view kCopyPrefix = "leader-copy-";

Status ReplaceByCopy(Disk& disk, const std::string& path, const std::string& draft,
                     const std::function<Status()>& renew) {
  constexpr size_t kChunkBytes = size_t{1} << 20;
  ASSIGN_OR_RETURN(const auto source, disk.Open(path, Disk::IfMissing::kFail));
  ASSIGN_OR_RETURN(const auto copy, disk.Open(draft, Disk::IfMissing::kCreate));
  RETURN_IF_ERROR(copy->Truncate(0));
  for (uint64_t offset = 0;; offset += kChunkBytes) {
    ASSIGN_OR_RETURN(const std::string chunk, source->Read(offset, kChunkBytes));
    RETURN_IF_ERROR(copy->Write(offset, chunk));
    if (chunk.size() < kChunkBytes) break;
    RETURN_IF_ERROR(renew());
  }
  RETURN_IF_ERROR(copy->Sync());
  RETURN_IF_ERROR(renew());
  return disk.Rename(draft, path);
}

// In the reverse of the order in which a batch reaches them, so no copy is ahead of the next.
Result<std::vector<std::string>> AppendedFiles(Disk& disk, const std::string& folder) {
  std::vector<std::string> paths;
  ASSIGN_OR_RETURN(const std::vector<std::string> names, disk.ListFolder(folder));
  for (const std::string& name : names) {
    if (name.ends_with(".db-wal")) paths.push_back(JoinPath(folder, name));
  }
  for (const char* kind : {"log", "content"}) {
    const FileSeries series(disk, folder, kind);
    ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers, series.List());
    if (!numbers.empty()) paths.push_back(series.Path(numbers.back()));
  }
  return paths;
}

}  // namespace

Status ReplaceAppendedFiles(Disk& disk, const std::string& folder, uint64_t epoch,
                            const std::function<Status()>& renew) {
  const std::string draft = JoinPath(folder, fmt::format("{}{}", kCopyPrefix, epoch));
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, AppendedFiles(disk, folder));
  Status first_failure;
  for (const std::string& path : paths) {
    Status replaced = ReplaceByCopy(disk, path, draft, renew);
    if (replaced.ok()) continue;
    static_cast<void>(disk.Remove(draft));  // If not now, then by the next leader.
    if (first_failure.ok()) first_failure = std::move(replaced);
  }
  RETURN_IF_ERROR(disk.SyncFolder(folder));
  return first_failure;
}

Status RemoveUnplacedCopies(Disk& disk, const std::string& folder) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, disk.ListFolder(folder));
  for (const std::string& name : names) {
    if (name.starts_with(kCopyPrefix)) RETURN_IF_ERROR(disk.Remove(JoinPath(folder, name)));
  }
  return {};
}

}  // namespace drover
