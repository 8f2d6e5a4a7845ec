// The functions of OpenSSL that TLS needs. Loading it takes longer than the rest of a short step,
// so a program that may never speak TLS is not linked with it.
#pragma once

#define OPENSSL_SUPPRESS_DEPRECATED  // Nothing else loads error texts late.
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/ssl.h>

#include "base/shared_library.h"

namespace drover {

// clang-format off
#define OPENSSL_FUNCTIONS(X) \
  X(BIO_ctrl_pending) X(BIO_new) X(BIO_read) X(BIO_s_mem) X(BIO_write) X(ERR_clear_error) \
  X(ERR_get_error) X(ERR_load_SSL_strings) X(ERR_reason_error_string) X(EVP_Digest) X(EVP_sha256) \
  X(OPENSSL_cleanse) X(OPENSSL_init_ssl) X(SSL_CIPHER_find) X(SSL_CTX_clear_options) \
  X(SSL_CTX_ctrl) X(SSL_CTX_free) X(SSL_CTX_new) X(SSL_CTX_set_ciphersuites) \
  X(SSL_CTX_set_num_tickets) X(SSL_SESSION_new) X(SSL_SESSION_set1_master_key) \
  X(SSL_SESSION_set_cipher) X(SSL_SESSION_set_protocol_version) X(SSL_do_handshake) \
  X(SSL_export_keying_material) X(SSL_free) X(SSL_get_error) X(SSL_get_ex_data) X(SSL_new) \
  X(SSL_read) X(SSL_session_reused) X(SSL_set_accept_state) X(SSL_set_bio) \
  X(SSL_set_connect_state) X(SSL_set_ex_data) X(SSL_set_psk_find_session_callback) \
  X(SSL_set_psk_use_session_callback) X(SSL_set_verify) X(SSL_write) X(TLS_method)
// clang-format on

struct OpenSsl {
  LIBRARY_TABLE(OPENSSL_FUNCTIONS)
};

// Does nothing once it has succeeded.
Status LoadOpenSsl();
// Requires that it has.
const OpenSsl& OpenSslApi();

}  // namespace drover
