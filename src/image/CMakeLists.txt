drover_library(image base)
