// For tests: access to a MemoryEtcd on a clock that only waiting moves, and a real etcd of one
// member.
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "base/files.h"
#include "base/random.h"
#include "etcd/client.h"
#include "etcd/layout.h"
#include "etcd/memory_etcd.h"

namespace drover {

class FakeEtcdAccess final : public EtcdAccess {
 public:
  explicit FakeEtcdAccess(MemoryEtcd& etcd, std::string cluster = "lab")
      : EtcdAccess({.endpoints = {"e1", "e2", "e3"}, .prefix = "/test/"}, std::move(cluster)),
        etcd_(etcd) {}

  size_t chunk_bytes() const override { return etcd_.chunk_bytes(); }
  std::unique_ptr<EtcdLine> OpenLine() override {
    return etcd_.OpenLine({[this](size_t member) { return reaches(member); },
                           [this](Duration length) { Pause(length); }});
  }
  Duration Uptime() const override { return uptime_; }
  Time Now() const override { return Time(uptime_); }
  void Pause(Duration length) override { uptime_ += length; }
  std::string Random(size_t bytes) override { return RandomBytes(bytes); }
  std::unique_ptr<Repeater> Repeat(std::function<Duration()> /*step*/) override { return nullptr; }

  std::function<bool(size_t member)> reaches = [](size_t) { return true; };

 private:
  MemoryEtcd& etcd_;
  Duration uptime_{};
};

class RealEtcd {
 public:
  // kNotFound if etcd is not installed.
  static Result<std::unique_ptr<RealEtcd>> Start() {
    constexpr const char* kProgram = "/usr/bin/etcd";
    if (access(kProgram, X_OK) != 0) return SystemError("cannot run {}", kProgram);
    auto etcd = std::make_unique<RealEtcd>();
    etcd->folder_ = std::filesystem::temp_directory_path() / "drover-etcd-XXXXXX";
    if (mkdtemp(etcd->folder_.data()) == nullptr) return SystemError("cannot make a folder");
    const std::array<std::string, 2> urls = FreeUrls();
    const std::string cluster = "default=" + urls[1];
    etcd->url_ = urls[0];
    ASSIGN_OR_RETURN(const Fd log, OpenFile(etcd->folder_ + "/log", O_WRONLY | O_CREAT));
    etcd->pid_ = fork();
    if (etcd->pid_ < 0) return SystemError("cannot fork");
    if (etcd->pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(log.get(), STDERR_FILENO);
      execl(kProgram, "etcd", "--data-dir", etcd->folder_.c_str(), "--listen-client-urls",
            urls[0].c_str(), "--advertise-client-urls", urls[0].c_str(), "--listen-peer-urls",
            urls[1].c_str(), "--initial-advertise-peer-urls", urls[1].c_str(), "--initial-cluster",
            cluster.c_str(), nullptr);
      _exit(1);
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<EtcdAccess> reach,
                     OpenEtcdAccess(etcd->NewConfig(), "lab"));
    RETURN_IF_ERROR(EtcdClient(*reach).Read({"ready"}));
    return etcd;
  }

  ~RealEtcd() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  // With keys of its own, and the patience for a busy machine.
  EtcdConfig NewConfig() const {
    return {.endpoints = {url_},
            .prefix = fmt::format("/{}/", LowerHex(RandomBytes(8))),
            .lease = std::chrono::seconds(30)};
  }

 private:
  static std::array<std::string, 2> FreeUrls() {
    std::array<Fd, 2> sockets;
    std::array<std::string, 2> urls;
    for (size_t i = 0; i < urls.size(); ++i) {
      sockets.at(i).Reset(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
      sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
      socklen_t size = sizeof address;
      auto* const generic = reinterpret_cast<sockaddr*>(&address);
      CHECK(bind(sockets.at(i).get(), generic, size) == 0 &&
            getsockname(sockets.at(i).get(), generic, &size) == 0);
      urls.at(i) = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    }
    return urls;
  }

  std::string folder_;
  std::string url_;
  pid_t pid_ = 0;
};

}  // namespace drover
