#include "config/slurmdbd_conf.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "config/auth_settings.h"
#include "config/client_config.h"
#include "config/cluster_values.h"
#include "config/log_settings.h"
#include "config/scheduling_values.h"
#include "config/setting_table.h"

namespace drover {
namespace {

using ServerRow = Setting<ServerConfig>;
using Value = std::string_view;

constexpr uint32_t kMaxRetentionCount = 65'535;
constexpr size_t kMaxDatabaseNameBytes = 64;
constexpr Value kNoSuspendRecords = "suspensions are a part of their job's record";
constexpr Value kNoServerTokens = "the controller checks tokens, and vouches for their users";
constexpr Value kAllAddresses =
    "slurmdbd listens on all addresses of the host that it is started on";

template <std::string ServerConfig::* member>
Status SetServerText(ServerConfig& config, Value value, Remarks&) {
  config.*member = value;
  return {};
}

template <std::string StorageConfig::* member>
Status StorageText(ServerConfig& config, Value value, Remarks&) {
  config.storage.*member = value;
  return {};
}

template <std::string DaemonFiles::* member>
Status Path(ServerConfig& config, Value value, Remarks&) {
  config.files.*member = JoinPath(ParentFolder(config.path), value);
  return {};
}

template <LogLevel DaemonFiles::* member>
Status Level(ServerConfig& config, Value value, Remarks&) {
  ClusterDraft unused;
  return SetLogDetail(unused, config.files.*member, value);
}

template <RecordKind kind>
Status Archived(ServerConfig& config, Value value, Remarks&) {
  return SetFlag(config.retention[static_cast<size_t>(kind)].archived, value);
}

Status SetRetention(Retention& retention, Value value) {
  if (EqualsIgnoreCase(value, "none")) {
    retention.count = 0;
    return {};
  }
  const size_t digits = std::min(value.find_first_not_of("0123456789"), value.size());
  const Result<uint64_t> count = ParseUnsigned(value.substr(0, digits), kMaxRetentionCount);
  for (const auto& [name, unit] : {std::pair{"months", Retention::Unit::kMonth},
                                   {"days", Retention::Unit::kDay},
                                   {"hours", Retention::Unit::kHour}}) {
    if (!count.ok() || *count == 0 || !StartsWithIgnoreCase(name, value.substr(digits))) continue;
    retention.count = static_cast<uint32_t>(*count);
    retention.unit = unit;
    return {};
  }
  return Fail(
      "{} is not valid; use a count from 1 to {} and hours, days or months, such as 12months",
      Quoted(value), kMaxRetentionCount);
}

template <RecordKind kind>
Status Purged(ServerConfig& config, Value value, Remarks&) {
  return SetRetention(config.retention[static_cast<size_t>(kind)], value);
}

Status SetArchiveScript(ServerConfig& config, Value value, Remarks& remarks) {
  config.archive_script = value;
  remarks.emplace_back(
      "ArchiveScript is written for Slurm's tables, so it is not run, and nothing is purged while "
      "it is set; use ArchiveDir with ArchiveJobs and the like");
  return {};
}

Status SetDatabase(ServerConfig& config, Value value, Remarks&) {
  if (value.size() > kMaxDatabaseNameBytes || Printable(value) != value ||
      value.find_first_of("`/\\.") != Value::npos)
    return Fail("{} is not valid; use a database's name, such as slurm_acct_db", Quoted(value));
  config.storage.database = value;
  return {};
}

Status SetStorageParameters(ServerConfig& config, Value value, Remarks&) {
  constexpr std::array kMembers = {
      &StorageConfig::tls_certificate, &StorageConfig::tls_key,
      &StorageConfig::tls_authority,   &StorageConfig::tls_authority_folder,
      &StorageConfig::tls_ciphers,     &StorageConfig::socket};
  for (const std::string& item : SplitList(value)) {
    const size_t equals = item.find('=');
    ASSIGN_OR_RETURN(const size_t place,
                     ParseChoice(item.substr(0, equals),
                                 "SSL_CERT,SSL_KEY,SSL_CA,SSL_CAPATH,SSL_CIPHER,SOCKET"));
    if (equals == std::string::npos) return Fail("{} lacks =VALUE", Quoted(item));
    config.storage.*kMembers[place] = item.substr(equals + 1);
  }
  return {};
}

Status SetStorageKind(ServerConfig&, Value value, Remarks&) {
  if (PluginName("accounting_storage", value) == "accounting_storage/mysql") return {};
  return Fail("{} is not valid; use accounting_storage/mysql", Quoted(value));
}

Status SetPrivacy(ServerConfig& config, Value value, Remarks& remarks) {
  ClusterDraft draft;
  RETURN_IF_ERROR(SetPrivateData(draft, value, remarks));
  config.privacy = draft.config.privacy;
  return {};
}

Status SetParameters(ServerConfig&, Value value, Remarks& remarks) {
  for (const std::string& word : SplitList(value)) {
    RETURN_IF_ERROR(ParseChoice(word, "PreserveCaseUser"));
    remarks.harmless.emplace_back(
        "PreserveCaseUser: a user's name is spelled as the system has it");
  }
  return {};
}

constexpr ServerRow ServerFlag(Value name, ServerRow::Apply apply) {
  return ServerRow::Honoured(name, apply).Default("No", Form::kYesNo);
}

using enum RecordKind;

constexpr auto kServerSettings = std::to_array<ServerRow>({
    ServerRow::NotYet("AllowNoDefAcct", "a user's first account is the default").Default("No", Form::kYesNo),
    ServerRow::NotYet("AllResourcesAbsolute").Hidden(),
    ServerRow::Honoured("ArchiveDir",
                [](ServerConfig& c, Value v, Remarks&) {
                  c.archive_folder = JoinPath(ParentFolder(c.path), v);
                  return Status();
                },
                "An archive is a file of SQL statements")
        .Default("/tmp"),
    ServerFlag("ArchiveEvents", Archived<kEvent>),
    ServerFlag("ArchiveJobs", Archived<kJob>),
    ServerFlag("ArchiveResvs", Archived<kReservation>),
    ServerRow::Honoured("ArchiveScript", SetArchiveScript, "It is not run, and stops all purging"),
    ServerFlag("ArchiveSteps", Archived<kStep>),
    ServerRow::Harmless("ArchiveSuspend", kNoSuspendRecords).Default("No", Form::kYesNo),
    ServerFlag("ArchiveTXN", Archived<kTransaction>),
    ServerFlag("ArchiveUsage", Archived<kUsage>),
    ServerRow::Harmless("AuthAltTypes", kNoServerTokens),
    ServerRow::Harmless("AuthAltParameters", kNoServerTokens),
    ServerRow::Honoured("AuthInfo", [](ServerConfig& c, Value v, Remarks&) { return SetAuthInfo(c.auth, v); }),
    ServerRow::Honoured("AuthType", [](ServerConfig& c, Value v, Remarks&) { return SetAuthType(c.auth, v); }),
    ServerRow::Harmless("CommitDelay", "controllers send their history in batches").Default("No"),
    ServerRow::Harmless("CommunicationParameters", "Drover has a protocol of its own"),
    ServerRow::Harmless("DbdAddr", kAllAddresses),
    ServerRow::NotYet("DbdBackupHost", "controllers keep their history until slurmdbd is back"),
    ServerRow::Honoured("DbdHost", SetServerText<&ServerConfig::host>, kAllAddresses),
    ServerRow::Honoured("DbdPort",
                [](ServerConfig& c, Value v, Remarks&) -> Status {
                  ASSIGN_OR_RETURN(c.port, ParsePort(v));
                  return {};
                })
        .Number("6819"),
    ServerRow::Harmless("DebugFlags", "statements are not logged"),
    ServerRow::Honoured("DebugLevel", Level<&DaemonFiles::log_level>).Default("info"),
    ServerRow::Honoured("DebugLevelSyslog", Level<&DaemonFiles::syslog_level>),
    ServerRow::Honoured("DefaultQOS",
                [](ServerConfig& c, Value v, Remarks&) {
                  c.default_qos = ToLower(v);
                  return Status();
                }),
    ServerRow::NotYet("DisableCoordDBD").Hidden(),
    ServerRow::Honoured("DroverKeyFile",
                [](ServerConfig& c, Value v, Remarks&) {
                  c.auth.key_file = JoinPath(ParentFolder(c.path), v);
                  return Status();
                })
        .Hidden(),
    ServerRow::Honoured("DroverStorageFile",
                [](ServerConfig& c, Value v, Remarks&) {
                  c.storage.file = JoinPath(ParentFolder(c.path), v);
                  return Status();
                },
                "An SQLite file, in place of a database server and the Storage settings")
        .Hidden(),
    ServerRow::Harmless("HashPlugin", "Drover loads no plugins").Hidden(),
    ServerRow::Honoured("LogFile", Path<&DaemonFiles::log_file>),
    ServerRow::Honoured("LogTimeFormat",
                [](ServerConfig& c, Value v, Remarks&) -> Status {
                  ASSIGN_OR_RETURN(c.files.log_time_format, ParseLogTimeFormat(v));
                  return {};
                })
        .Hidden(),
    ServerRow::Harmless("MaxPurgeLimit", "a purge takes a few hundred rows at a time").Hidden(),
    ServerRow::Honoured("MaxQueryTimeRange",
                [](ServerConfig& c, Value v, Remarks&) -> Status {
                  ASSIGN_OR_RETURN(c.max_query_range, ParseDuration(v));
                  return {};
                })
        .Default("UNLIMITED"),
    ServerRow::Honoured("MessageTimeout",
                [](ServerConfig& c, Value v, Remarks&) -> Status {
                  uint32_t seconds = 0;
                  RETURN_IF_ERROR(SetNumber(seconds, v, 1, UINT16_MAX));
                  c.message_timeout = std::chrono::seconds(seconds);
                  return {};
                },
                "How long a command waits for a silent controller")
        .Number("10", "secs"),
    ServerRow::Honoured("Parameters", SetParameters),
    ServerRow::Honoured("PidFile", Path<&DaemonFiles::pid_file>).Default("/var/run/slurmdbd.pid"),
    ServerRow::Harmless("PluginDir", "Drover loads no plugins"),
    ServerRow::Honoured("PrivateData", SetPrivacy).Default("none"),
    ServerRow::Honoured("PurgeEventAfter", Purged<kEvent>).Default("NONE").Formerly("PurgeEventMonths"),
    ServerRow::Honoured("PurgeJobAfter", Purged<kJob>).Default("NONE").Formerly("PurgeJobMonths,JobPurge"),
    ServerRow::Honoured("PurgeResvAfter", Purged<kReservation>).Default("NONE"),
    ServerRow::Honoured("PurgeStepAfter", Purged<kStep>).Default("NONE").Formerly("PurgeStepMonths,StepPurge"),
    ServerRow::Harmless("PurgeSuspendAfter", kNoSuspendRecords).Default("NONE").Formerly("PurgeSuspendMonths"),
    ServerRow::Honoured("PurgeTXNAfter", Purged<kTransaction>).Default("NONE").Formerly("PurgeTXNMonths"),
    ServerRow::Honoured("PurgeUsageAfter", Purged<kUsage>).Default("NONE").Formerly("PurgeUsageMonths"),
    ServerRow::Honoured("SlurmUser", SetServerText<&ServerConfig::slurm_user>).Default("root"),
    ServerRow::Honoured("StorageBackupHost", StorageText<&StorageConfig::backup_host>),
    ServerRow::Honoured("StorageHost", StorageText<&StorageConfig::host>).Default("localhost"),
    ServerRow::Honoured("StorageLoc", SetDatabase).Default("slurm_acct_db"),
    ServerRow::Honoured("StorageParameters", SetStorageParameters, "Also SOCKET=PATH, for localhost"),
    ServerRow::Honoured("StoragePass", StorageText<&StorageConfig::password>).Hidden(),
    ServerRow::Refused("StoragePassScript", "put the password in StoragePass"),
    ServerRow::Honoured("StoragePort",
                [](ServerConfig& c, Value v, Remarks&) -> Status {
                  ASSIGN_OR_RETURN(c.storage.port, ParsePort(v));
                  return {};
                })
        .Number("3306"),
    ServerRow::Honoured("StorageType", SetStorageKind).Default("accounting_storage/mysql"),
    ServerRow::Honoured("StorageUser", StorageText<&StorageConfig::user>),
    ServerRow::Harmless("TCPTimeout", "slurmdbd dials no daemon").Number("2", "secs"),
    ServerRow::Harmless("TrackWCKey", "usage by wckey is always summed").Default("No", Form::kYesNo),
    ServerRow::NotYet("TrackSlurmctldDown", "idle nodes count as idle while their controller is down")
        .Default("No", Form::kYesNo),
});

}  // namespace

Result<std::string> FindServerConfigFile() {
  if (const char* const named = std::getenv("SLURM_CONF"); named != nullptr && *named != '\0') {
    ASSIGN_OR_RETURN(const std::string path, AbsolutePath(named));
    return JoinPath(ParentFolder(path), "slurmdbd.conf");
  }
  for (const char* path : {"/etc/slurm/slurmdbd.conf", "/etc/slurm-llnl/slurmdbd.conf"}) {
    if (access(path, F_OK) == 0) return std::string(path);
  }
  return Fail(ErrorCode::kNotFound, "there is no slurmdbd.conf in /etc/slurm or /etc/slurm-llnl");
}

ServerConfig ReadServerConfig(std::string_view text, const std::string& path, Findings& findings) {
  ServerConfig config = {.path = path, .files = {.pid_file = "/var/run/slurmdbd.pid"}};
  std::map<const ServerRow*, std::string> stated;
  for (const ConfLine& line : ReadConfLines(text, path, LinesWanted::kAll, findings)) {
    for (const ConfItem& item : line) {
      const ServerRow* setting = FindSetting<ServerConfig>(kServerSettings, item.key);
      if (setting == nullptr) {
        findings.AddError(
            item.where, fmt::format("unknown setting {}; correct or remove it", Quoted(item.key)));
      } else if (!item.value.empty()) {
        Remarks remarks;
        const Status status = ApplySetting(*setting, item.value, config, remarks);
        RecordOutcome(item, setting->spec.name, status, remarks, findings);
        stated[setting] = Printable(item.value);
      }
    }
  }
  for (const auto& [setting, value] : stated) {
    if (!config.storage.file.empty() && setting->spec.name.starts_with("Storage")) {
      findings.AddError(path, fmt::format("{} and DroverStorageFile name two stores; remove one",
                                          setting->spec.name));
    }
  }
  SettleAuth(config.auth, path, config.slurm_user);
  for (const ServerRow& setting : kServerSettings) {
    if (!setting.shown) continue;
    std::string value(stated.contains(&setting) ? stated[&setting] : setting.default_value);
    if (setting.spec.name == "AuthType")
      value = config.auth.type == AuthConfig::Type::kMunge ? "auth/munge" : "auth/slurm";
    if (!setting.unit.empty()) value += fmt::format(" {}", setting.unit);
    config.shown.push_back({std::string(setting.spec.name), value.empty() ? "(null)" : value});
  }
  struct stat status = {};
  if (!config.storage.password.empty() && stat(path.c_str(), &status) == 0 &&
      (status.st_mode & (S_IROTH | S_IWOTH)) != 0)
    findings.AddError(path,
                      "it has the database's password, but is open to all; run chmod 600 on it");
  return config;
}

Result<ServerConfig> LoadServerConfig(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxConfigBytes));
  Findings findings;
  ServerConfig config = ReadServerConfig(text, path, findings);
  RETURN_IF_ERROR(findings.ToStatus());
  config.notes = findings.notes();
  return config;
}

std::vector<SettingSpec> ServerSettings() { return SpecsOfTable<ServerConfig>(kServerSettings); }

}  // namespace drover
