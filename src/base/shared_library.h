// Tables of a library's functions, which is loaded only when it is first needed.
//
//   #define ZLIB_FUNCTIONS(X) X(deflate) X(inflate)
//   struct Zlib { LIBRARY_TABLE(ZLIB_FUNCTIONS) };
//   Result<Zlib> zlib = LoadTable<Zlib>("libz.so.1", "zlib1g");
#pragma once

#include <dlfcn.h>

#include <string_view>

#include "base/result.h"

// NOLINTBEGIN(bugprone-macro-parentheses): they name members.
#define LIBRARY_TABLE_MEMBER(name) decltype(&::name) name = nullptr;
#define LIBRARY_TABLE_VISIT(name) visit(#name, name);
#define LIBRARY_TABLE(functions) \
  functions(LIBRARY_TABLE_MEMBER) void ForEach(const auto& visit) { functions(LIBRARY_TABLE_VISIT) }
// NOLINTEND(bugprone-macro-parentheses)

namespace drover {

// The library is never unloaded. `package` is Debian's name for it.
template <class Table>
Result<Table> LoadTable(const char* file, std::string_view package) {
  void* const library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) return Fail("cannot load {}; install {}", dlerror(), package);
  Table table;
  const char* missing = nullptr;
  table.ForEach([&]<class Function>(const char* name, Function& function) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr) missing = name;
  });
  if (missing != nullptr) return Fail("{} lacks {}", file, missing);
  return table;
}

}  // namespace drover
