drover_library(shapes views)
