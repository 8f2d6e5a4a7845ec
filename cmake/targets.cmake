# Compiler settings, and the functions with which each folder of src/ declares itself.

find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(fmt REQUIRED)
if(BUILD_TESTING)
  find_package(GTest REQUIRED)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# g++ 12 reports -Wrestrict and -Wmaybe-uninitialized falsely inside std::string and std::optional,
# and takes a grouped source for a header. A plain -Wshadow would see its neighbours' private names.
set(gnu_warnings -Wshadow=local -Wno-restrict -Wno-maybe-uninitialized -Wno-subobject-linkage)
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers
                    "$<$<CXX_COMPILER_ID:GNU>:${gnu_warnings}>"
                    -fstack-protector-strong -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
include_directories(${PROJECT_SOURCE_DIR}/src)

# Loading libstdc++ would double a short command's start-up time.
# Unlike GNU ld, lld also drops the libraries that only unused functions need.
add_link_options(-fuse-ld=lld -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections,-z,relro,-z,now)

# A busy controller spends a third of its time in the C library's malloc. Sanitizers have their own.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  find_library(JEMALLOC_LIBRARY NAMES libjemalloc_pic.a jemalloc REQUIRED)
  set(fast_malloc -Wl,--undefined=mallctl ${JEMALLOC_LIBRARY})
endif()

# Parsing the standard headers is a third of a source's compile time. The presets turn this on,
# together with the settings that ccache needs for it. clang-tidy reads each source without it.
option(DROVER_PRECOMPILE "Precompile the common headers" OFF)
if(DROVER_PRECOMPILE)
  add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>"
                      "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  set(common_headers <algorithm> <array> <chrono> <deque> <functional> <map> <memory> <optional>
                     <set> <span> <string> <variant> <vector> <fmt/core.h>)
  file(CONFIGURE OUTPUT empty.cc CONTENT "")
  add_library(common_headers OBJECT ${CMAKE_BINARY_DIR}/empty.cc)
  target_precompile_headers(common_headers PRIVATE ${common_headers})
  # Nearly every source of these libraries needs the requests, and so most of the model.
  set(request_libraries "^(accounting|cli_.*|controller|core|dbd|sim)$")
  add_library(request_headers OBJECT ${CMAKE_BINARY_DIR}/empty.cc)
  target_precompile_headers(request_headers PRIVATE ${common_headers}
                            [["model/node_orders.h"]] [["model/requests.h"]])
  if(BUILD_TESTING)
    add_library(test_headers OBJECT ${CMAKE_BINARY_DIR}/empty.cc)
    target_link_libraries(test_headers PRIVATE GTest::gmock)
    target_compile_options(test_headers PRIVATE -O0)
    target_precompile_headers(test_headers PRIVATE ${common_headers} <gmock/gmock.h>)
  endif()
endif()

function(reuse_headers target from)
  if(DROVER_PRECOMPILE)
    target_precompile_headers(${target} REUSE_FROM ${from})
  endif()
endfunction()

# Most of a source's compile time goes on templates that its neighbours need too, so a folder's
# sources are compiled in groups, in a third of the time. Their private names must therefore differ.
# A hash of its name decides a source's group, so that a new source leaves the other groups alone.
option(DROVER_GROUP_SOURCES "Compile a folder's sources in groups" OFF)
set(DROVER_COMPILE_ALONE "^$" CACHE STRING "Matches the sources that stay out of groups, for quick edits")
# Programs take only parts of these, and the rest would make them load OpenSSL or Lua.
set(ungrouped_libraries "^(base|wire|submit_script)$")
function(group_sources target)
  if(NOT DROVER_GROUP_SOURCES OR target MATCHES "${ungrouped_libraries}")
    return()
  endif()
  set(groups 1)
  list(LENGTH ARGN count)
  while(count GREATER 18)
    math(EXPR groups "${groups} * 2")
    math(EXPR count "${count} / 2")
  endwhile()
  foreach(source ${ARGN})
    if(NOT source MATCHES "${DROVER_COMPILE_ALONE}")
      cmake_path(GET source FILENAME name)
      string(MD5 hash ${name})
      string(SUBSTRING ${hash} 0 4 hash)
      math(EXPR group "0x${hash} % ${groups}")
      # CMake's own unity builds write whole paths, which ccache can't match in another checkout.
      file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/src ${source})
      string(APPEND group_${group} "#include \"${path}\"  // NOLINT(bugprone-suspicious-include)\n")
      set_source_files_properties(${source} PROPERTIES HEADER_FILE_ONLY ON)
    endif()
  endforeach()
  foreach(group RANGE ${groups})
    if(group_${group})
      file(CONFIGURE OUTPUT ${target}_group${group}.cc CONTENT "${group_${group}}")
      target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}_group${group}.cc)
    endif()
  endforeach()
endfunction()

# drover_library(NAME [DEPENDENCY...]): this folder's sources, less *_main.cc and *_test.cc, become
# library NAME; its *_test.cc files become the program NAME_test.
function(drover_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  file(GLOB tests CONFIGURE_DEPENDS *_test.cc)
  list(FILTER sources EXCLUDE REGEX "_(test|main)\\.cc$")
  if(sources)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARGN})
    group_sources(${name} ${sources})
    if(name MATCHES "${request_libraries}")
      reuse_headers(${name} request_headers)
    else()
      reuse_headers(${name} common_headers)
    endif()
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARGN})
  endif()
  if(BUILD_TESTING AND tests)
    add_executable(${name}_test ${tests})
    group_sources(${name}_test ${tests})
    target_link_libraries(${name}_test PRIVATE ${name} GTest::gmock GTest::gtest_main)
    set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/unit)
    # Tests take longer to optimise than to run.
    target_compile_options(${name}_test PRIVATE -O0)
    reuse_headers(${name}_test test_headers)
    add_test(NAME unit/${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(unit/${name} PROPERTIES LABELS unit TIMEOUT 1800)
    add_dependencies(unit_tests ${name}_test)
  endif()
endfunction()
add_custom_target(unit_tests)

# drover_program(NAME MAIN file LIBRARIES library... [ALIASES name...]): bin/NAME and links to it.
function(drover_program name)
  cmake_parse_arguments(arg "" MAIN "LIBRARIES;ALIASES" ${ARGN})
  add_executable(${name} ${arg_MAIN})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  install(TARGETS ${name} DESTINATION bin)
  foreach(alias ${arg_ALIASES})
    set(link ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${alias})
    add_custom_command(TARGET ${name} POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink ${name} ${link})
    install(FILES ${link} DESTINATION bin)
  endforeach()
endfunction()
