add_library(shifted_clock SHARED shifted_clock.cc)
set_target_properties(shifted_clock PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/stand-in)
target_link_options(shifted_clock PRIVATE LINKER:--exclude-libs,ALL)
