drover_library(http wire ${CMAKE_DL_LIBS})
