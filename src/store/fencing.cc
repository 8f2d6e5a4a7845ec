#include "store/fencing.h"

#include <vector>

#include "base/files.h"
#include "store/file_series.h"

namespace drover {
namespace {

Status CopyFile(Disk& disk, const std::string& from, const std::string& to) {
  constexpr size_t kChunkBytes = size_t{1} << 20;
  ASSIGN_OR_RETURN(const auto source, disk.Open(from, Disk::IfMissing::kFail));
  ASSIGN_OR_RETURN(const auto copy, disk.Open(to, Disk::IfMissing::kCreate));
  RETURN_IF_ERROR(copy->Truncate(0));
  for (uint64_t offset = 0;; offset += kChunkBytes) {
    ASSIGN_OR_RETURN(const std::string chunk, source->Read(offset, kChunkBytes));
    RETURN_IF_ERROR(copy->Write(offset, chunk));
    if (chunk.size() < kChunkBytes) return copy->Sync();
  }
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

Status ReplaceAppendedFiles(Disk& disk, const std::string& folder) {
  const std::string draft = JoinPath(folder, "leader-copy");
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, AppendedFiles(disk, folder));
  for (const std::string& path : paths) {
    if (Status copied = CopyFile(disk, path, draft); !copied.ok()) {
      static_cast<void>(disk.Remove(draft));  // If not now, then the next copy reuses it.
      return copied;
    }
    RETURN_IF_ERROR(disk.Rename(draft, path));
  }
  return disk.SyncFolder(folder);
}

}  // namespace drover
