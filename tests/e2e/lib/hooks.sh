# shellcheck shell=bash
# For the tests of a site's own programs.

# hook PATH BODY: writes a script that runs BODY in $WORK.
hook() {
  mkdir -p "$(dirname "$1")"
  printf '#!/bin/bash\ncd %q\n%s\n' "$WORK" "$2" >"$1"
  chmod 755 "$1"
}

# gate NAME: a line for a BODY, which waits for as long as the file NAME is there.
gate() { echo "while [ -e $1 ]; do sleep 0.05; done"; }

# reconfigure [LINE...]: puts these settings in place of the earlier ones.
reconfigure() {
  write_config "$@"
  scontrol reconfigure
}

has_lines() { (($(wc -l <"$2") >= $1)); }
prints() { [[ $("${@:2}") == "$1" ]]; }
reason_of_node() { sinfo -hN -n "$1" -o %E; }
