drover_library(cli_events cli_common gateway)
