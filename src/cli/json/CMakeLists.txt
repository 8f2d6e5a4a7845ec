drover_library(cli_json cli_common shapes)
