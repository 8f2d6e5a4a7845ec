drover_library(views model)
