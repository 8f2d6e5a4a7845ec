drover_library(cli_images cli_common image)
