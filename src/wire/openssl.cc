#include "wire/openssl.h"

#include "wire/lean_openssl.h"

namespace drover {
namespace {

uint64_t start_options = OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT;

}  // namespace

void KeepOpenSslLean() {
  start_options |= OPENSSL_INIT_NO_LOAD_SSL_STRINGS | OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS |
                   OPENSSL_INIT_NO_ADD_ALL_CIPHERS | OPENSSL_INIT_NO_ADD_ALL_DIGESTS;
}

const Result<OpenSsl>& LoadOpenSsl() {
  static const Result<OpenSsl> loaded = [] {
    Result<OpenSsl> table = LoadTable<OpenSsl>("libssl.so.3", "libssl3");
    if (table.ok()) table->OPENSSL_init_ssl(start_options, nullptr);
    return table;
  }();
  return loaded;
}

}  // namespace drover
