# The controller takes only the messages from this library, so only drover-lua loads Lua.
find_path(LUA_INCLUDE_DIR lua.hpp REQUIRED PATH_SUFFIXES lua5.4)
find_library(LUA_LIBRARY lua5.4 REQUIRED)
drover_library(submit_script wire)
target_include_directories(submit_script PRIVATE ${LUA_INCLUDE_DIR})
drover_program(drover-lua MAIN drover_lua_main.cc LIBRARIES submit_script ${LUA_LIBRARY})
target_include_directories(drover-lua PRIVATE ${LUA_INCLUDE_DIR})
