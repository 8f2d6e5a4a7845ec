drover_library(controller submit_script core store accounting daemon)
