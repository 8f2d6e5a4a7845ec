drover_library(cli_query cli_common views)
