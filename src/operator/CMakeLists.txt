drover_library(operator http pod scheduler config wire OpenSSL::Crypto)
