#!/usr/bin/env bash
# An installed copy works wherever it is put, and runs the demo.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"

build=$(dirname "$BIN")
[[ -e $build/cmake_install.cmake ]] || skip "$BIN is not in a CMake build"
cmake --install "$build" --prefix "$TOP/first" >/dev/null
prefix="$TOP/moved here"
mv "$TOP/first" "$prefix"
PATH=$prefix/bin:${PATH#*:}

for name in drover slurmctld slurmd sackd sbatch srun salloc squeue sinfo scancel scontrol sacct sacctmgr \
  sreport sdiag sstat seff sshare sprio sattach sbcast scrontab; do
  expect_match "^$prefix/bin/" readlink -f "$(command -v "$name")"
  expect_match '^slurm [0-9.]+ \(Drover ' "$name" --version
done

# Each library slows the start of every command. An optimised build inlines ceil and floor.
imports() { nm -D --undefined-only "$prefix/bin/drover-client" | awk '{ print $2 }' | sort; }
libm=$(ldd "$prefix/bin/drover-client" | awk '/libm\.so/ { print $3 }')
if [[ -n $libm ]]; then
  exports=$(nm -D --defined-only "$libm" | awk '{ sub("@@", "@"); print $3 }' | sort)
  expect_equal '' "$(comm -12 <(imports) - <<<"$exports" | sed -E '/^(ceil|floor|ldexp)@/d')" "what needs libm"
fi

start_cluster
# shellcheck disable=SC2016
expect_output "$prefix/bin/drover-step" srun sh -c 'readlink /proc/$PPID/exe'

TMPDIR=$TOP "$HARNESS/../../../examples/demo" "$prefix/bin" >demo.out
expect_match '^1: hello from task 1 on node2$' cat demo.out
expect_match '^the squares add up to 91$' cat demo.out
expect_match ' sum .* COMPLETED ' cat demo.out
