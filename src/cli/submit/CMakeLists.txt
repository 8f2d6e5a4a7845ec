drover_library(cli_submit cli_common image)
