#!/usr/bin/env bash
# The build's check of the layers can fail, for each thing that it is there to catch.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"

check() { cmake -DROOT="$WORK" -DLINKS=links.txt -P "$HARNESS/../../../cmake/check_layers.cmake"; }

# expect_refused FILE LINE TEXT
expect_refused() {
  echo "$2" >"$1"
  expect_error "$3" check
  rm "$1"
}

mkdir -p docs src/{cli/top,cli/common,store,wire,core,base}
cat >docs/architecture.md <<'END'
# Architecture

## Layers

| Folder | Job |
|---|---|
| `cli/top/` | It uses `base/`; and more |
| `cli/common/` | |
| `store/`, `wire/` | |
| `core/` | |
| `base/` | |

## Processes

| `other/` | |
END
echo 'store>core>core' >links.txt
printf '#include %s\n' '"cli/common/a.h"' '"cli/top/a.h"' '<sys/types.h>' >src/cli/top/a.cc
printf '#include %s\n' '<fmt/core.h>' '<vector>' '"base/text.h"' >src/core/a.cc
echo '#include <random>' >src/core/a_test.cc
check

expect_refused src/cli/common/b.h '#include "cli/top/a.h"' 'cli/top/ is not below cli/common/'
expect_refused src/wire/b.cc '#include "store/a.h"' 'src/wire/b.cc includes store/a.h'
expect_refused src/base/b.cc '#include <core/a.h>' 'core/ is not below base/'
expect_refused src/base/b.cc '#include "../core/a.h"' '../core/ is not below base/'
for line in '#include <thread>' '#include <unistd.h>' '#include <fcntl.h>' \
  '#include "base/log.h"' WallClockNow; do
  expect_refused src/core/b.cc "$line" "src/core/b.cc has $line"
done
mkdir src/new
expect_refused src/new/b.cc '' 'src/new/ is not in the table'
expect_refused links.txt 'core>wire>wire' 'src/core/CMakeLists.txt links wire'
