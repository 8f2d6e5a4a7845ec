#!/usr/bin/env bash
# In Chromium: signing in, a job's life and output, cancel and hold, and names that look like markup.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/dashboard/lib.sh
source "$HARNESS/../../dashboard/lib.sh"
needs_browser
start_cluster
start_web
browse life_of_jobs.py
