drover_library(cli_top cli_common views)
