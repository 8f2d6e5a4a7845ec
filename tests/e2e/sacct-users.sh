#!/usr/bin/env bash
# Whose jobs sacct lists.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
start_cluster

first=$(as user1 sbatch --parsable --wrap true)
as user2 sbatch --wrap true >/dev/null
owners() { as "$1" sacct -nXP -S now-1day -o User "${@:2}" | xargs; }

expect_output user2 owners user2
expect_output 'user1 user2' owners root
expect_output 'user1 user2' owners user2 -a
expect_output user1 owners user2 -u user1
expect_output user1 owners user2 -j "$first"
expect_output user1 owners user2 -a -g user1
expect_output '61001|61001|user1' sacct -nXP -o UID,GID,Group -j "$first" --use-local-uid
