# cmake -DROOT=CHECKOUT -DLINKS=FILE -P check_layers.cmake: holds src/ to the table of layers in
# docs/architecture.md. layers.cmake writes the file of links.
cmake_minimum_required(VERSION 3.25)

# What core/ and scheduler/ may not have, outside their tests. <ctime> is allowed for its calendar.
set(pure_folders core scheduler)
string(JOIN "|" impure
       "#include <([^f]|f[^m>])[^>]*\\.h(pp)?>"
       "#include <(cstdio|filesystem|fstream|iostream|syncstream|random)>"
       "#include <(thread|future|mutex|shared_mutex|condition_variable|semaphore|latch|barrier)>"
       "#include \"base/(files|folder_tree|log|log_follow|random|users)\\.h\""
       "WallClockNow|_clock::now|clock_gettime|[^_a-zA-Z.>]time\\((nullptr|&)|getenv\\(|fmt::print\\(")

file(READ ${ROOT}/docs/architecture.md page)
string(REGEX MATCH "\n## Layers\n([^\n]*\n[^|#]*)(\\|[^\n]*\n)+" table "${page}")
string(REGEX MATCHALL "\n\\| `[^|]*" rows "${table}")
set(depth 0)
foreach(row ${rows})
  math(EXPR depth "${depth} + 1")
  string(REGEX MATCHALL "`[^`]+/`" cells "${row}")
  foreach(cell ${cells})
    string(REGEX REPLACE "^`|/`$" "" folder ${cell})
    set(depth_${folder} ${depth})
    if(NOT IS_DIRECTORY ${ROOT}/src/${folder})
      list(APPEND problems "the table has ${folder}/, and src/ does not")
    endif()
  endforeach()
endforeach()

macro(check_use user how from to)
  if(NOT "${from}" STREQUAL "${to}" AND NOT "${depth_${to}}" GREATER "${depth_${from}}")
    list(APPEND problems "${user} ${how}, but ${to}/ is not below ${from}/")
  endif()
endmacro()

file(GLOB_RECURSE files RELATIVE ${ROOT}/src ${ROOT}/src/*.cc ${ROOT}/src/*.h)
foreach(file ${files})
  cmake_path(GET file PARENT_PATH folder)
  if(NOT DEFINED depth_${folder})
    list(APPEND problems "src/${folder}/ is not in the table")
    continue()
  endif()
  file(STRINGS ${ROOT}/src/${file} includes REGEX "^ *# *include [\"<][^\">]*/")
  foreach(line ${includes})
    string(REGEX MATCH "([\"<])(([^\">]*)/[^\">]*)" line "${line}")
    if(CMAKE_MATCH_1 STREQUAL "\"" OR DEFINED depth_${CMAKE_MATCH_3})
      check_use(src/${file} "includes ${CMAKE_MATCH_2}" ${folder} ${CMAKE_MATCH_3})
    endif()
  endforeach()
  if(folder IN_LIST pure_folders AND NOT file MATCHES "_(test\\.cc|fixture\\.h)$"
     AND NOT includes MATCHES "<gtest/")
    file(READ ${ROOT}/src/${file} text)
    string(REGEX MATCHALL "${impure}" found "${text}")
    foreach(what ${found})
      list(APPEND problems "src/${file} has ${what}, but ${folder}/ is free of I/O, clocks and threads")
    endforeach()
  endif()
endforeach()

file(STRINGS ${LINKS} links)
foreach(link ${links})
  string(REGEX MATCH "(.*)>(.*)>(.*)" link ${link})
  check_use(src/${CMAKE_MATCH_1}/CMakeLists.txt "links ${CMAKE_MATCH_3}" ${CMAKE_MATCH_1} ${CMAKE_MATCH_2})
endforeach()

if(problems)
  list(REMOVE_DUPLICATES problems)
  list(JOIN problems "\n  " lines)
  message(FATAL_ERROR "The layers of docs/architecture.md do not hold:\n  ${lines}")
endif()
