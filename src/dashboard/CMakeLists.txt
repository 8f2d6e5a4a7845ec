drover_library(dashboard gateway step views)

file(GLOB_RECURSE site_files CONFIGURE_DEPENDS site/*.html site/*.css site/*.js site/*.svg)
add_custom_command(
  OUTPUT site_files.cc
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/site -DOUTPUT=site_files.cc
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${site_files} embed.cmake)
target_sources(dashboard PRIVATE site_files.cc)
