drover_library(cli_import cli_common simulate)
