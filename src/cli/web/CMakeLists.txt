drover_library(cli_web cli_common dashboard)
