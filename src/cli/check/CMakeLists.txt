drover_library(cli_check cli_submit agent controller)
