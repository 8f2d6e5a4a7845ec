drover_library(dbd accounting daemon)
