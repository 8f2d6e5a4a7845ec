drover_library(operator http scheduler config wire OpenSSL::Crypto)
