drover_library(core scheduler config)
