#include "wire/openssl.h"

#include <mutex>

#include "wire/lean_openssl.h"

namespace drover {
namespace {

uint64_t start_options = OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT;
OpenSsl loaded_table;

}  // namespace

void KeepOpenSslLean() {
  start_options |= OPENSSL_INIT_NO_LOAD_SSL_STRINGS | OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS |
                   OPENSSL_INIT_NO_ADD_ALL_CIPHERS | OPENSSL_INIT_NO_ADD_ALL_DIGESTS;
}

Status LoadOpenSsl() {
  static std::mutex loading;
  static bool done = false;
  const std::lock_guard lock(loading);
  if (done) return {};
  ASSIGN_OR_RETURN(loaded_table, LoadTable<OpenSsl>("libssl.so.3", "libssl3"));
  loaded_table.OPENSSL_init_ssl(start_options, nullptr);
  done = true;
  return {};
}

const OpenSsl& OpenSslApi() { return loaded_table; }

}  // namespace drover
