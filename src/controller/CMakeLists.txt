drover_library(controller submit_script core store etcd accounting daemon)
