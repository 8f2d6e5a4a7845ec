# Has every build run check_layers.cmake, once any source or the table has changed.

# Appends "FOLDER>FOLDER>TARGET" to `links` for each link that is declared in or beneath `folder`.
function(list_links folder)
  file(RELATIVE_PATH from ${PROJECT_SOURCE_DIR}/src ${folder})
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_property(own TARGET ${target} PROPERTY LINK_LIBRARIES)
    get_property(passed_on TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
    foreach(library ${own} ${passed_on})
      if(NOT TARGET ${library})
        continue()
      endif()
      get_property(imported TARGET ${library} PROPERTY IMPORTED)
      get_property(home TARGET ${library} PROPERTY SOURCE_DIR)
      if(NOT imported)
        file(RELATIVE_PATH to ${PROJECT_SOURCE_DIR}/src ${home})
        list(APPEND links "${from}>${to}>${library}")
      endif()
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child ${children})
    list_links(${child})
  endforeach()
  list(REMOVE_DUPLICATES links)
  set(links ${links} PARENT_SCOPE)
endfunction()

set(links "")
list_links(${PROJECT_SOURCE_DIR})
string(REPLACE ";" "\n" links "${links}")
file(CONFIGURE OUTPUT links.txt CONTENT "${links}\n")

file(GLOB_RECURSE layered_files CONFIGURE_DEPENDS src/*.cc src/*.h)
set(layer_check ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake)
add_custom_command(
  OUTPUT layers.checked
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DLINKS=links.txt -P ${layer_check}
  COMMAND ${CMAKE_COMMAND} -E touch layers.checked
  DEPENDS ${layered_files} ${layer_check} docs/architecture.md ${CMAKE_BINARY_DIR}/links.txt
  COMMENT "Checking the layers")
add_custom_target(layers ALL DEPENDS layers.checked)
