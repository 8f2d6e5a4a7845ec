// With --check FILE it prints what is wrong with the script's form, and runs none of it.
#include <cstdio>
#include <lua.hpp>
#include <string_view>

#include "lua/script.h"

int main(int argc, char** argv) {
  if (argc != 3 || argv[1] != std::string_view("--check")) return drover::lua::ServeController();
  lua_State* state = luaL_newstate();
  if (state == nullptr) return 1;
  const bool told = luaL_loadfilex(state, argv[2], "t") == LUA_OK ||
                    std::fputs(lua_tostring(state, -1), stdout) >= 0;
  lua_close(state);
  return told ? 0 : 1;
}
