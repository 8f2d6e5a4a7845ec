drover_library(cli_query cli_json)
