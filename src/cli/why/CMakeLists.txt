drover_library(cli_why cli_common core)
