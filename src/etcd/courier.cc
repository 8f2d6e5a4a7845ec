#include "etcd/courier.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace drover {
namespace {

constexpr size_t kChunksInPiece = 2;
constexpr size_t kSourceBytes = 8;

}  // namespace

Result<bool> FileSender::Serve() {
  ASSIGN_OR_RETURN(const std::vector<EtcdItem> items, client_.Read(KeysUnder(kCopyKeys)));
  std::erase_if(copies_, [&](const auto& copy) {
    return std::ranges::count(items, copy.first, &EtcdItem::key) == 0;
  });
  bool served = false;
  for (const EtcdItem& item : items) {
    ASSIGN_OR_RETURN(EtcdSlip slip, DecodeValue<EtcdSlip>(item));
    if (slip.answered) continue;
    RETURN_IF_ERROR(Answer(item, std::move(slip)));
    served = true;
  }
  return served;
}

Status FileSender::Answer(const EtcdItem& item, EtcdSlip slip) {
  Copy& copy = copies_[item.key];
  if (copy.source.empty() || copy.source != slip.source || slip.offset > copy.total_bytes) {
    copy = {};
    ASSIGN_OR_RETURN(copy.file, open_());
    const off_t size = lseek(copy.file.get(), 0, SEEK_END);
    if (size < 0) return SystemError("cannot measure the copy for a standby");
    copy.total_bytes = static_cast<uint64_t>(size);
    copy.source = client_.access().Random(kSourceBytes);
    slip.offset = 0;
  }
  slip = {true, copy.source, slip.offset, copy.total_bytes};
  slip.bytes.resize(std::min<uint64_t>(kChunksInPiece * client_.access().chunk_bytes(),
                                       copy.total_bytes - slip.offset));
  if (pread(copy.file.get(), slip.bytes.data(), slip.bytes.size(),
            static_cast<off_t>(slip.offset)) != static_cast<ssize_t>(slip.bytes.size()))
    return SystemError("cannot read the copy for a standby");
  RETURN_IF_ERROR(client_.Run(
      {.conditions = {{item.key, item.revision}}, .puts = {{item.key, EncodeValue(slip)}}}));
  return {};
}

FileReceiver::FileReceiver(EtcdClient& client, const std::string& name, std::string path)
    : client_(client), key_(kCopyKeys + name), path_(std::move(path)) {}

Result<bool> FileReceiver::Fetch() {
  ASSIGN_OR_RETURN(const std::vector<EtcdItem> items, client_.Read({key_}));
  const EtcdItem item = OnlyItem(items);
  ASSIGN_OR_RETURN(const EtcdSlip slip, DecodeValue<EtcdSlip>(item));
  const bool fits = slip.source == source_ && slip.offset == received_bytes_;
  if (item.revision != 0 && !slip.answered && fits) return false;
  // One that an earlier process asked for may be of a copy that is too old.
  if (slip.answered && asked_ && (fits || slip.offset == 0)) {
    if (const Status taken = Take(slip); !taken.ok()) {
      source_.clear();
      return taken.error();
    }
  }
  const bool whole = !source_.empty() && received_bytes_ == total_bytes_;
  EtcdTxn txn{.conditions = {{key_, item.revision}}};
  if (whole) {
    if (fsync(file_.get()) != 0) return SystemError("cannot sync {}", path_);
    txn.removals = {{key_}};
  } else {
    txn.puts = {{key_, EncodeValue(EtcdSlip{false, source_, received_bytes_})}};
  }
  RETURN_IF_ERROR(client_.Run(std::move(txn)));
  asked_ = true;
  return whole;
}

Status FileReceiver::Take(const EtcdSlip& slip) {
  if (slip.offset == 0) {
    ASSIGN_OR_RETURN(file_, OpenFile(path_, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW));
  }
  RETURN_IF_ERROR(WriteAll(file_.get(), slip.bytes));
  source_ = slip.source;
  received_bytes_ = slip.offset + slip.bytes.size();
  total_bytes_ = slip.total_bytes;
  return {};
}

}  // namespace drover
