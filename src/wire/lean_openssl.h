// For a program that uses OpenSSL for nothing but Tls.
#pragma once

namespace drover {

// Spares it the tables of error texts and old algorithm names, which are a quarter of the time
// before its first handshake. Call it before any Tls is made.
void KeepOpenSslLean();

}  // namespace drover
