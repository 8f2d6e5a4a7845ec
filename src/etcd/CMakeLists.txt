drover_library(etcd store http)
