// The keys and values in etcd. docs/etcd-format.md describes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "etcd/access.h"

namespace drover {

inline constexpr uint32_t kEtcdFormatVersion = 1;

inline constexpr const char* kLeaderKey = "leader";
inline constexpr const char* kPulseKey = "pulse";
inline constexpr const char* kHeadKey = "head";
inline constexpr const char* kCatalogKey = "catalog";
inline constexpr const char* kLogKeys = "log/";
inline constexpr const char* kSnapshotKeys = "snapshot/";
inline constexpr const char* kContentKeys = "content/";
inline constexpr const char* kPositionKeys = "position/";
inline constexpr const char* kCopyKeys = "copy/";

struct EtcdClaim {
  uint64_t epoch = 0;
  std::string holder;  // Empty once it has resigned.
  std::string nonce;   // Of the holder's process.
  FIELDS(epoch, holder, nonce)
};

// Each change to the log, the catalog or the content writes it too, and is conditional on it.
struct EtcdHead {
  uint64_t last_index = 0;
  uint64_t written_bytes = 0;  // Of log and content, ever.
  uint64_t epoch = 0;          // With the next, this tells each write from all others.
  uint64_t serial = 0;
  FIELDS(last_index, written_bytes, epoch, serial)
};

struct EtcdSnapshot {
  uint64_t index = 0;  // Of the last batch that it covers.
  std::string name;    // A later snapshot's sorts later.
  uint64_t bytes = 0;
  uint64_t written_bytes = 0;  // The head's, when it was begun.
  FIELDS(index, name, bytes, written_bytes)
};

struct EtcdCatalog {
  uint32_t version = 0;
  std::string identity;                 // Random, and new each time that a state is put in etcd.
  std::vector<EtcdSnapshot> snapshots;  // Oldest first. The log goes on from each of them.
  std::string left_for;                 // The controller to whose folder the state has been moved.
  std::string cluster;                  // ClusterName, for as long as the state is here.
  FIELDS(version, identity, snapshots, left_for, cluster)
};

// A standby asks with one for a piece of the leader's file, and the leader answers in its place.
struct EtcdSlip {
  bool answered = false;
  std::string source;  // Names one copy of the file.
  uint64_t offset = 0;
  uint64_t total_bytes = 0;
  std::string bytes;
  FIELDS(answered, source, offset, total_bytes, bytes)
};

// For the types above that have a key of their own. An absent key reads as all zeros.
template <class T>
std::string EncodeValue(const T& value);
template <class T>
Result<T> DecodeValue(const EtcdItem& item);

// All keys that begin with `prefix`.
EtcdTxn::Range KeysUnder(const std::string& prefix);
// These three are prefixes, to which ChunkKey() adds.
std::string BatchKeys(uint64_t index);
std::string SnapshotKeys(std::string_view name);
std::string ContentKeys(std::string_view hash);
// `last` is whether no chunk follows, which shows a reader that it has them all.
std::string ChunkKey(std::string_view keys, uint64_t number, bool last);

// For a value of any size, even empty.
std::vector<EtcdTxn::Put> Chunks(std::string_view keys, std::string_view bytes, size_t chunk_bytes);
std::string LowerHex(std::string_view bytes);

}  // namespace drover
