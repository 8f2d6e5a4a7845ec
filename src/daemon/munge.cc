#include "daemon/munge.h"

#include <dlfcn.h>
#include <munge.h>

#include <chrono>
#include <cstdlib>
#include <ctime>

#include "base/users.h"

namespace drover {
namespace {

constexpr const char* kLibrary = "libmunge.so.2";

template <class Function>
bool Find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace

struct Munge::Library {
  decltype(munge_encode)* encode = nullptr;
  decltype(munge_decode)* decode = nullptr;
  decltype(munge_ctx_create)* create = nullptr;
  decltype(munge_ctx_destroy)* destroy = nullptr;
  decltype(munge_ctx_get)* get = nullptr;
  decltype(munge_ctx_set)* set = nullptr;
  decltype(munge_ctx_strerror)* describe = nullptr;
};

// The options and the outcome of one call.
class Munge::Context {
 public:
  explicit Context(const Munge& munge) : library_(*munge.library_), context_(library_.create()) {
    CHECK(context_ != nullptr);
    if (!munge.socket_.empty()) library_.set(context_, MUNGE_OPT_SOCKET, munge.socket_.c_str());
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { library_.destroy(context_); }

  munge_ctx_t get() const { return context_; }

  Error Explain(munge_err_t code) const {
    const std::string host = ShortHostName();
    const char* described = library_.describe(context_);
    const std::string_view detail = described == nullptr ? "no reason given" : described;
    switch (code) {
      case EMUNGE_SOCKET:
      case EMUNGE_TIMEOUT:
        return Fail("munged is not answering on {} ({}); start it there", host, detail);
      case EMUNGE_CRED_INVALID:
        return Fail(
            "wrong MUNGE key: {} has another than the other end; give both the same munge.key, and "
            "restart munged",
            host);
      case EMUNGE_CRED_EXPIRED:
        return WrongClock(host, "expired", "ahead of");
      case EMUNGE_CRED_REWOUND:
        return WrongClock(host, "from the future", "behind");
      case EMUNGE_CRED_REPLAYED:
        return Fail("replayed MUNGE credential: {} has seen it before", host);
      default:
        return Fail("munged on {} says: {}", host, detail);
    }
  }

 private:
  Error WrongClock(const std::string& host, std::string_view state, std::string_view where) const {
    time_t made = 0;
    time_t read = 0;
    library_.get(context_, MUNGE_OPT_ENCODE_TIME, &made);
    library_.get(context_, MUNGE_OPT_DECODE_TIME, &read);
    return Fail(
        "wrong clock: the MUNGE credential is {}, since {} is {} seconds {} the other end; the "
        "keys match, so set the clocks right",
        state, host, std::abs(read - made), where);
  }

  const Library& library_;
  munge_ctx_t context_;
};

Result<Munge> Munge::Load(const AuthConfig& config) {
  static const Result<Library> library = []() -> Result<Library> {
    Library found;
    void* handle = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
    if (handle != nullptr && Find(handle, "munge_encode", found.encode) &&
        Find(handle, "munge_decode", found.decode) &&
        Find(handle, "munge_ctx_create", found.create) &&
        Find(handle, "munge_ctx_destroy", found.destroy) &&
        Find(handle, "munge_ctx_get", found.get) && Find(handle, "munge_ctx_set", found.set) &&
        Find(handle, "munge_ctx_strerror", found.describe)) {
      return found;
    }
    return Fail("cannot load libmunge ({}); install munge, or set AuthType=auth/slurm", dlerror());
  }();
  RETURN_IF_ERROR(library);
  return Munge(*library, config);
}

Result<std::string> Munge::Encode(std::string_view payload, std::optional<uint32_t> reader) const {
  const Context context(*this);
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(ttl_).count();
  library_->set(context.get(), MUNGE_OPT_TTL, static_cast<int>(seconds));
  if (reader) library_->set(context.get(), MUNGE_OPT_UID_RESTRICTION, static_cast<uid_t>(*reader));
  char* made = nullptr;
  const munge_err_t code =
      library_->encode(&made, context.get(), payload.data(), static_cast<int>(payload.size()));
  std::string text = made == nullptr ? "" : made;
  std::free(made);
  if (code != EMUNGE_SUCCESS) return context.Explain(code);
  return text;
}

Result<Munge::Credential> Munge::Decode(const std::string& text) const {
  const Context context(*this);
  Credential credential;
  void* payload = nullptr;
  int size = 0;
  const munge_err_t code = library_->decode(text.c_str(), context.get(), &payload, &size,
                                            &credential.uid, &credential.gid);
  if (payload != nullptr) credential.payload.assign(static_cast<const char*>(payload), size);
  std::free(payload);
  if (code != EMUNGE_SUCCESS) return context.Explain(code);
  return credential;
}

}  // namespace drover
