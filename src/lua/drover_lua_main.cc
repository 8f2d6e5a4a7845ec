#include "lua/script.h"

int main() { return drover::lua::ServeController(); }
