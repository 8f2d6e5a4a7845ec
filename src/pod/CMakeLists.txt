drover_library(pod agent)
