drover_library(cli_sacct cli_json)
