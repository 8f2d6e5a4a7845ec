// What slurmdbd.conf says.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/auth_config.h"
#include "model/cluster_config.h"

namespace drover {

struct StorageConfig {
  std::string host = "localhost";  // Which means the server's Unix socket.
  std::string backup_host;
  uint16_t port = 3306;
  std::string socket;  // Empty: the usual one.
  std::string user;    // Empty: the name of the process's user.
  std::string password;
  std::string database = "slurm_acct_db";
  // With any of these the connection must be encrypted.
  std::string tls_certificate;
  std::string tls_key;
  std::string tls_authority;
  std::string tls_authority_folder;
  std::string tls_ciphers;
  std::string file;  // If set, the store is this SQLite file, and the rest means nothing.
  bool operator==(const StorageConfig&) const = default;
};

enum class RecordKind : uint8_t { kStep, kJob, kEvent, kReservation, kUsage, kTransaction };
inline constexpr size_t kRecordKinds = 6;

// How long records of one kind are kept.
struct Retention {
  enum class Unit : uint8_t { kHour, kDay, kMonth };
  uint32_t count = 0;  // Zero: for ever.
  Unit unit = Unit::kMonth;
  bool archived = false;
};

struct ServerConfig {
  std::string path;
  AuthConfig auth;
  std::string host;
  uint16_t port = 6819;
  std::string slurm_user = "root";
  DaemonFiles files;
  Duration message_timeout = std::chrono::seconds(10);
  StorageConfig storage;
  Privacy privacy;
  std::string default_qos;  // Of a new cluster.
  Duration max_query_range = kUnlimited;
  std::array<Retention, kRecordKinds> retention;  // By RecordKind.
  std::string archive_folder = "/tmp";
  std::string archive_script;
  std::vector<ShownSetting> shown;
  std::vector<std::string> notes;  // Sentences for the log.
};

}  // namespace drover
