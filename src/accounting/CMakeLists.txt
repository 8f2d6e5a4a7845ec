drover_library(accounting core directory views SQLite::SQLite3 ${CMAKE_DL_LIBS})
