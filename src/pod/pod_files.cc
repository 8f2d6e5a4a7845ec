#include "pod/pod_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "pod/contract.h"

namespace drover {
namespace {

constexpr size_t kMaxPodFileBytes = size_t{4} << 20;
constexpr size_t kIdColumn = 2;
constexpr size_t kGroupColumn = 3;
constexpr size_t kHomeColumn = 5;

// A home on a shared volume may refuse root, which is no reason for the pod to fail.
void MakeHomes(const std::string& root, std::string_view passwd) {
  for (const std::string& line : Split(passwd, '\n')) {
    const std::vector<std::string> columns = Split(line, ':');
    if (columns.size() <= kHomeColumn) continue;
    const std::string home = root + columns[kHomeColumn];
    const Result<uint32_t> uid = ParseUint32(columns[kIdColumn]);
    const Result<uint32_t> gid = ParseUint32(columns[kGroupColumn]);
    if (!uid.ok() || !gid.ok() || access(home.c_str(), F_OK) == 0) continue;
    Status made = MakeFolders(home, 0750);
    if (made.ok() && lchown(home.c_str(), *uid, *gid) != 0)
      made = SystemError("cannot give {} away", home);
    if (!made.ok()) LogWarning("{} has no home: {}", columns[0], made.error().message);
  }
}

Result<std::string> QuotedPassword(std::string_view password) {
  while (password.ends_with('\n') || password.ends_with('\r')) password.remove_suffix(1);
  if (password.find_first_of("\"\r\n") != std::string_view::npos)
    return Fail(
        "the database's password has a quote or a line break, which slurmdbd.conf can't hold");
  std::string escaped;
  for (const char letter : password) {
    if (letter == '#') escaped += '\\';
    escaped += letter;
  }
  return fmt::format("\"{}\"", escaped);
}

}  // namespace

std::string MergeAccounts(std::string_view original, std::string_view added) {
  std::vector<std::vector<std::string>> newcomers;
  for (const std::string& line : Split(added, '\n')) newcomers.push_back(Split(line, ':'));
  std::string merged;
  for (const std::string& line : Split(original, '\n')) {
    const std::vector<std::string> old = Split(line, ':');
    const auto displaces = [&](const std::vector<std::string>& fresh) {
      return std::min(fresh.size(), old.size()) > kIdColumn &&
             (fresh[0] == old[0] || fresh[kIdColumn] == old[kIdColumn]);
    };
    if (!line.empty() && std::ranges::none_of(newcomers, displaces)) merged += line + '\n';
  }
  return merged.append(added);
}

Result<bool> PodFiles::Refresh() {
  RETURN_IF_ERROR(RefreshAccounts("group"));
  RETURN_IF_ERROR(RefreshAccounts("passwd"));
  ASSIGN_OR_RETURN(bool changed, RefreshDatabaseSettings());
  for (const std::string_view name : {"slurm.conf", "containers.conf"}) {
    ASSIGN_OR_RETURN(const std::string text, ReadMounted(kPodConfigMount, name));
    ASSIGN_OR_RETURN(const bool differs, Write(name, text));
    changed = changed || differs;
  }
  return changed;
}

Result<bool> PodFiles::Write(std::string_view name, const std::string& text, mode_t mode) {
  return Put(root_ + JoinPath(kPodConfigFolder, name), text, mode);
}

Result<std::string> PodFiles::ReadMounted(std::string_view folder, std::string_view name) const {
  return ReadFile(root_ + JoinPath(folder, name), kMaxPodFileBytes);
}

// Only the accounting server's pod has the password.
Result<bool> PodFiles::RefreshDatabaseSettings() {
  const Result<std::string> password = ReadMounted(kPodDatabaseMount, kPodPasswordName);
  if (!password.ok() && password.error().code == ErrorCode::kNotFound) return false;
  RETURN_IF_ERROR(password);
  ASSIGN_OR_RETURN(const std::string quoted, QuotedPassword(*password));
  ASSIGN_OR_RETURN(const std::string text, ReadMounted(kPodConfigMount, "slurmdbd.conf"));
  return Write("slurmdbd.conf", fmt::format("{}StoragePass={}\n", text, quoted), 0600);
}

Status PodFiles::RefreshAccounts(const std::string& name) {
  ASSIGN_OR_RETURN(const std::string added, ReadMounted(kPodConfigMount, name));
  if (!from_image_.contains(name)) {
    if (added.empty()) return {};
    ASSIGN_OR_RETURN(from_image_[name], ReadMounted("/etc", name));
  }
  ASSIGN_OR_RETURN(const bool changed, Put(root_ + JoinPath("/etc", name),
                                           MergeAccounts(from_image_[name], added), 0644));
  if (changed && name == "passwd") MakeHomes(root_, added);
  return {};
}

Result<bool> PodFiles::Put(const std::string& path, const std::string& text, mode_t mode) {
  if (const auto last = written_.find(path); last != written_.end() && last->second == text)
    return false;
  RETURN_IF_ERROR(MakeFolders(ParentFolder(path), 0755));
  RETURN_IF_ERROR(ReplaceFile(path, text, mode));
  written_[path] = text;
  return true;
}

}  // namespace drover
