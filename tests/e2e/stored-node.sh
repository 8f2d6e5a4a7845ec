#!/usr/bin/env bash
# The small records that each version has left on a host are still understood when it comes back: the
# lease, the list of GPUs, a job's private folders, the cache of images and the record of `drover up`.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/stored/node.sh
source "$HARNESS/../../stored/node.sh"
echo 00000000-0000-4000-8000-000000000001 >"$TOP/boot_id"
records=$SITE/spool/drover-n1/private
epoch() { cut -d' ' -f2 "$SITE/state/leader"; }
has_new_epoch() { (($(epoch) > before)); }
is_clear() { [[ -z $(find "$SITE/private" "$records" -mindepth 1 -print -quit) ]]; }

# It gives a job the stored record in place of its own, as if the job had begun under that version.
install /dev/stdin "$TOP/prolog" <<END
#!/bin/sh
[ \$SLURM_JOB_NAME != heir ] || { cp -a $TOP/stored/* $SITE/private && cp $TOP/record $records/\$SLURM_JOB_ID.0; }
END

for archive in "$STORED"/*/node.tar.xz; do
  echo "${archive#"$STORED"/}"
  settle_in_node
  echo "Prolog=$TOP/prolog" >>"$SLURM_CONF"
  tar -C "$SITE" --xattrs --xattrs-include='user.*' -xf "$archive"
  rm -rf "$TOP/stored"
  cp -a "$SITE/private" "$TOP/stored"
  cp "$records"/*.0 "$TOP/record"

  # The lease is taken over.
  before=$(epoch)
  slurmctld
  (until_true has_new_epoch) || fail 'the controller does not lead'

  # Only the list knows of the GPU that has gone, and so the other keeps its number.
  use_gpus "$GPU_B"
  slurmd -N n1
  until_true node_is_idle n1
  expect_match 'gpu 0: it is missing' scontrol show node n1
  expect_output '1 GPU-b' by user1 srun -Q --gres=gpu:1 sh -c 'echo $SLURM_STEP_GPUS $CUDA_VISIBLE_DEVICES'

  # Only the record knows of the folder of the job that was cut off, and of its settings.
  (until_true is_clear) || fail 'the private folder stays'
  expect_output private by user1 srun -Q -J heir cat "$SITE/scratch/file"
  await_empty
  expect_output $'clone\nfarewell' cat calls

  # The registry and the squashfs file have gone.
  expect_output "$(<"${archive%.tar.xz}.txt")" node_answers
  files='echo $PWD $FROM $ENTERED; for file in *; do read -r text <$file; echo $file $text; done'
  expect_output $'/app image yes\nchanged image\nkept image\nremoved image' \
    in_container --container-image=127.0.0.1:5000#app:1 --container-entrypoint "$files"
  expect_output $'/app image\nchanged container\nkept image' \
    in_container --container-image=127.0.0.1:5000#app:1 --container-name=dev "$files"
  expect_output image in_container --container-name=filed 'read -r text </app/kept; echo $text'

  # These daemons were not started by `drover up`, so only its stored record leads to them.
  daemons=("$(daemon_pid slurmctld)" "$(daemon_pid n1)")
  leave_node
  for pid in "${daemons[@]}"; do has_ended "$pid" || fail 'drover down has left a daemon'; done
done
