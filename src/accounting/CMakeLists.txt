drover_library(accounting core directory SQLite::SQLite3 ${CMAKE_DL_LIBS})
