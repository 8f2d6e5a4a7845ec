#include "etcd/log_reader.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "store/store.h"

namespace drover {
namespace {

// Most batches are one small chunk, and all of a snapshot's are full.
constexpr uint32_t kBatchChunksInRead = 128;
constexpr uint32_t kFullChunksInRead = 2;

// Checks that chunks come in order and with none left out. Returns whether this is the last.
Result<bool> IsLastChunk(const EtcdItem& item, std::string_view keys, uint64_t number) {
  for (const bool last : {true, false}) {
    if (item.key == ChunkKey(keys, number, last)) return last;
  }
  return Fail(ErrorCode::kNotFound, "a part of {} is missing from etcd", keys);
}

Status ScanChunks(EtcdClient& client, const std::string& keys,
                  const std::function<Status(std::string_view)>& visit) {
  EtcdTxn::Range range = KeysUnder(keys);
  range.limit = kFullChunksInRead;
  range.expected_bytes = client.access().chunk_bytes();
  uint64_t number = 0;
  bool whole = false;
  RETURN_IF_ERROR(client.Scan(range, [&](const EtcdItem& item) -> Status {
    ASSIGN_OR_RETURN(whole, IsLastChunk(item, keys, number++));
    return visit(item.value);
  }));
  return whole ? Status() : Fail(ErrorCode::kNotFound, "{} is missing from etcd", keys);
}

}  // namespace

Result<EtcdView> ReadEtcdView(EtcdClient& client) {
  ASSIGN_OR_RETURN(const EtcdOutcome outcome, client.Run({.reads = {{kCatalogKey}, {kHeadKey}}}));
  const EtcdItem head = OnlyItem(outcome.reads[1]);
  EtcdView view{.head_revision = head.revision};
  ASSIGN_OR_RETURN(view.catalog, DecodeValue<EtcdCatalog>(OnlyItem(outcome.reads[0])));
  if (view.catalog.version > kEtcdFormatVersion) {
    return Fail("the state in etcd has format {}, and this release reads only up to {}",
                view.catalog.version, kEtcdFormatVersion);
  }
  if (const EtcdAccess& access = client.access();
      !view.catalog.cluster.empty() && view.catalog.cluster != access.cluster()) {
    return Fail(
        "etcd holds the state of the cluster {} under {}, and ClusterName is {}; each cluster "
        "needs a prefix= of its own in DroverEtcdParameters",
        Quoted(view.catalog.cluster), access.config().prefix, Quoted(access.cluster()));
  }
  ASSIGN_OR_RETURN(view.head, DecodeValue<EtcdHead>(head));
  return view;
}

Status ReadEtcdSnapshot(EtcdClient& client, const EtcdSnapshot& snapshot,
                        const std::function<Status(std::string_view)>& visit) {
  std::string unread;
  const auto take = [&](std::string_view chunk) -> Status {
    unread += chunk;
    std::string_view rest = unread;
    uint32_t size = 0;
    while (rest.size() >= sizeof size) {
      std::memcpy(&size, rest.data(), sizeof size);
      if (rest.size() - sizeof size < size) break;
      RETURN_IF_ERROR(visit(rest.substr(sizeof size, size)));
      rest.remove_prefix(sizeof size + size);
    }
    unread.erase(0, unread.size() - rest.size());
    return {};
  };
  RETURN_IF_ERROR(ScanChunks(client, SnapshotKeys(snapshot.name), take));
  return unread.empty() ? Status() : Fail("snapshot {} in etcd is cut short", snapshot.name);
}

Status ReadEtcdLog(EtcdClient& client, uint64_t after, uint64_t through,
                   const std::function<Status(uint64_t, std::string_view)>& visit) {
  uint64_t index = after + 1;
  uint64_t number = 0;
  std::string batch;
  const auto take = [&](const EtcdItem& item) -> Status {
    ASSIGN_OR_RETURN(const bool last, IsLastChunk(item, BatchKeys(index), number++));
    batch += item.value;
    if (!last) return {};
    RETURN_IF_ERROR(visit(index++, batch));
    number = 0;
    batch.clear();
    return {};
  };
  while (index <= through) {
    // etcd counts all the keys of a range, whatever the limit, so the ranges are short.
    const uint64_t end = std::min(through + 1, index + kBatchChunksInRead - 1);
    RETURN_IF_ERROR(client.Scan({BatchKeys(index), BatchKeys(end), kBatchChunksInRead}, take));
    if (index != end) return Fail(ErrorCode::kNotFound, "batch {} is missing from etcd", index);
  }
  return {};
}

Result<std::string> ReadEtcdContent(EtcdClient& client, const std::string& hash) {
  std::string bytes;
  RETURN_IF_ERROR(ScanChunks(client, ContentKeys(hash), [&](std::string_view chunk) {
    bytes += chunk;
    return Status();
  }));
  if (HashOfContent(bytes) == hash) return bytes;
  return Fail(ErrorCode::kNotFound, "{} in etcd does not match its hash", ContentKeys(hash));
}

Result<std::map<std::string, uint64_t>> ReadPositions(EtcdClient& client) {
  ASSIGN_OR_RETURN(const std::vector<EtcdItem> items, client.Read(KeysUnder(kPositionKeys)));
  std::map<std::string, uint64_t> positions;
  for (const EtcdItem& item : items) {
    if (const Result<uint64_t> position = ParseUnsigned(item.value); position.ok())
      positions[item.key.substr(std::strlen(kPositionKeys))] = *position;
  }
  return positions;
}

Status WritePosition(EtcdClient& client, const std::string& name, uint64_t position) {
  RETURN_IF_ERROR(client.Run({.puts = {{kPositionKeys + name, std::to_string(position)}}}));
  return {};
}

}  // namespace drover
