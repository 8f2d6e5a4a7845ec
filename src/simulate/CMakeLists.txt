drover_library(simulate core directory)
