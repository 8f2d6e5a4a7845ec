// Runs a test once with SQLite and once with a MariaDB that this process starts.
#pragma once

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "accounting/mysql.h"
#include "accounting/schema.h"
#include "base/files.h"
#include "base/folder_tree.h"
#include "base/users.h"

namespace drover {

class ScratchFolder {
 public:
  ScratchFolder() { CHECK(mkdtemp(path_.data()) != nullptr); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { CHECK(RemoveTree(path_).ok()); }
  const std::string& path() const { return path_; }

 private:
  std::string path_ = testing::TempDir() + "drover-store-XXXXXX";
};

class ScratchMariadb {
 public:
  static ScratchMariadb& Get() {
    static ScratchMariadb server;
    return server;
  }
  ScratchMariadb(const ScratchMariadb&) = delete;
  ScratchMariadb& operator=(const ScratchMariadb&) = delete;
  ~ScratchMariadb() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  StorageConfig Storage(const std::string& database) const {
    return {.socket = folder_.path() + "/socket", .user = "root", .database = database};
  }

 private:
  ScratchMariadb() {
    std::vector<std::string> words = {"/usr/sbin/mariadbd",
                                      "--no-defaults",
                                      "--user=" + UserName(geteuid()),
                                      "--datadir=" + folder_.path(),
                                      "--tmpdir=" + folder_.path(),
                                      "--socket=" + Storage("").socket,
                                      "--log-error=" + folder_.path() + "/log",
                                      "--skip-networking",
                                      "--skip-grant-tables",
                                      "--character-set-server=utf8mb4",
                                      "--innodb-buffer-pool-size=32M",
                                      "--innodb-log-file-size=16M",
                                      "--innodb-flush-log-at-trx-commit=0",
                                      "--innodb-file-per-table=0"};
    std::vector<char*> argv;
    argv.reserve(words.size() + 1);
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    pid_ = fork();
    CHECK(pid_ >= 0);
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      execv(argv[0], argv.data());
      _exit(1);
    }
    while (!ProbeMysql(Storage("none")).ok()) {
      CHECK(waitpid(pid_, nullptr, WNOHANG) == 0);  // Is mariadb-server installed?
      usleep(20'000);
    }
  }

  ScratchFolder folder_;
  pid_t pid_ = 0;
};

class StoreTest : public testing::TestWithParam<Database::Dialect> {
 protected:
  // Another connection to this test's database of that name.
  Result<std::shared_ptr<Database>> TryToConnect(SchemaPart part, const std::string& name = "db") {
    if (GetParam() == Database::Dialect::kSqlite)
      return OpenStore(JoinPath(folder_.path(), name), part);
    ASSIGN_OR_RETURN(std::shared_ptr<Database> database,
                     OpenStore(ScratchMariadb::Get().Storage(BaseName(folder_.path()) + name)));
    RETURN_IF_ERROR(database->InTransaction(Database::Access::kRead, [] { return Status(); }));
    return database;
  }

  std::shared_ptr<Database> Connect(SchemaPart part = SchemaPart::kHistory,
                                    const std::string& name = "db") {
    const Result<std::shared_ptr<Database>> database = TryToConnect(part, name);
    EXPECT_TRUE(database.ok()) << database.error().message;
    CHECK(database.ok());
    return *database;
  }

  void Execute(const std::string& sql) {
    const Status status = Connect()->Alter(sql);
    ASSERT_TRUE(status.ok()) << status.error().message;
  }

  ScratchFolder folder_;
};

#define RUN_ON_BOTH_STORES(suite)                                                            \
  INSTANTIATE_TEST_SUITE_P(                                                                  \
      , suite, testing::Values(Database::Dialect::kSqlite, Database::Dialect::kMysql),       \
      [](const auto& test) {                                                                 \
        return std::string(test.param == Database::Dialect::kSqlite ? "Sqlite" : "Mariadb"); \
      })

}  // namespace drover
