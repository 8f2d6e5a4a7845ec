// Blocking calls to a cluster's controller, as root, by the cluster's key.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "model/requests.h"
#include "wire/tls.h"

namespace drover::kube {

// Unlike a command's Client, it needs no files and does not wait for a controller to come back.
class ControllerLink {
 public:
  // Of the controllers, whichever answers is kept.
  void Aim(std::vector<Endpoint> controllers, std::string key);

  template <class T>
  Status Stream(T request, const std::function<void(typename T::Reply&)>& on_part) {
    return Exchange(Request(std::move(request)), [&](Reply& reply) {
      if (auto* part = std::get_if<typename T::Reply>(&reply)) on_part(*part);
    });
  }

  template <class T>
  Result<typename T::Reply> Call(T request) {
    Result<typename T::Reply> answer = Fail("the controller's reply is of an unexpected kind");
    RETURN_IF_ERROR(
        Stream(std::move(request), [&](typename T::Reply& part) { answer = std::move(part); }));
    return answer;
  }

 private:
  Status Exchange(Request request, const std::function<void(Reply&)>& on_part);
  Status Dial(const Endpoint& controller);
  Status Converse(const std::string& request, const std::function<void(Reply&)>& on_part);

  std::vector<Endpoint> controllers_;
  std::string key_;
  std::unique_ptr<IoLoop> loop_ = IoLoop::Create();
  std::unique_ptr<Tls> tls_;
  std::unique_ptr<Channel> channel_;
  std::string dialled_;
};

}  // namespace drover::kube
