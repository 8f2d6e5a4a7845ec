# shellcheck shell=bash
# A real registry on loopback, and images built on the spot. Source it after harness.sh.
#
#   needs_image_tools            Skips the test where one is missing.
#   start_registry [ADDRESS]     Sets $REGISTRY to its HOST:PORT. It admits $REGISTRY_USER with
#                                $REGISTRY_PASSWORD, unless $REGISTRY_AUTH has another `auth:` value.
#   stop_registry
#   save_login HOME [HOST]       Writes enroot's credentials file there, for the folder's owner.
#   new_rootfs FOLDER            A tree with busybox, to which a test adds what it needs.
#   build_image FOLDER [OPTION...]         Makes it "oci:$BUILT". The options are umoci config's,
#                                          such as --config.env=A=b or --config.workingdir=/app.
#   push_built NAME:TAG [OPTION...]        The options are skopeo copy's.
#   push_image NAME:TAG FOLDER [OPTION...] Both of the above.
#   digest_of NAME:TAG
#   pulls_of NAME                How many times the image's blobs have been served: one for its
#                                configuration and one for each layer, in each pull.
#   own_skopeo ARGUMENT...       skopeo, with its cache beneath $TOP.

# NVIDIA's registry has this very login.
# shellcheck disable=SC2016
REGISTRY_USER='$oauthtoken'
REGISTRY_PASSWORD=s3cret-of-the-registry
BUILT=$TOP/registry/built:image
unset {HTTP,HTTPS,ALL}_PROXY {http,https,all}_proxy XDG_CONFIG_HOME ENROOT_CONFIG_PATH DOCKER_CONFIG

needs_image_tools() {
  local tool
  for tool in docker-registry htpasswd skopeo umoci mksquashfs busybox; do
    command -v "$tool" >/dev/null || skip "this test needs $tool"
  done
  mkdir -p "$TOP/registry"
}

# As root it would keep its cache in /var/lib.
own_skopeo() { _CONTAINERS_ROOTLESS_UID=1 XDG_DATA_HOME=$TOP/registry skopeo "$@"; }

# shellcheck disable=SC2120
start_registry() {
  local folder=$TOP/registry
  needs_image_tools
  htpasswd -Bin -C 4 "$REGISTRY_USER" <<<"$REGISTRY_PASSWORD" >"$folder/users"
  cat >"$folder/config.yml" <<END
version: 0.1
storage: {filesystem: {rootdirectory: $folder/store}}
http: {addr: "${1:-127.0.0.1:0}"}
auth: ${REGISTRY_AUTH:-"{htpasswd: {realm: test, path: $folder/users}}"}
END
  : >"$folder/log"
  env -i "$(command -v docker-registry)" serve "$folder/config.yml" &>"$folder/log" &
  registry_pid=$!
  disown
  until_true grep -q 'listening on' "$folder/log"
  REGISTRY=$(sed -n 's/.*listening on \([^"]*\)".*/\1/p' "$folder/log")
}

stop_registry() {
  kill -KILL "$registry_pid"
  until_true has_ended "$registry_pid"
}

save_login() {
  mkdir -p "$1/.config/enroot"
  echo "machine ${2:-${REGISTRY%:*}} login $REGISTRY_USER password $REGISTRY_PASSWORD" \
    >>"$1/.config/enroot/.credentials"
  chmod 600 "$1/.config/enroot/.credentials"
  chown -R --reference="$1" "$1/.config"
}

new_rootfs() {
  local applet
  mkdir -p "$1"/{bin,dev,etc,proc,sys,tmp,usr/bin}
  chmod 1777 "$1/tmp"
  cp "$(command -v busybox)" "$1/bin/busybox"
  busybox --list | grep -vx busybox | perl -nle "symlink 'busybox', qq($1/bin/\$_)"
  for applet in env id; do ln -s ../../bin/busybox "$1/usr/bin/$applet"; done
}

build_image() {
  rm -rf "${BUILT%:*}"
  mkdir -p "$TOP/registry"
  umoci init --layout "${BUILT%:*}"
  umoci new --image "$BUILT"
  tar --owner=0 --group=0 -cf "$TOP/registry/layer.tar" -C "$1" .
  umoci raw add-layer --image "$BUILT" "$TOP/registry/layer.tar"
  rm "$TOP/registry/layer.tar"
  umoci config --image "$BUILT" --config.env=PATH=/usr/local/bin:/usr/bin:/bin "${@:2}"
}

push_built() {
  own_skopeo copy --quiet --dest-tls-verify=false --dest-creds "$REGISTRY_USER:$REGISTRY_PASSWORD" \
    "${@:2}" "oci:$BUILT" "docker://$REGISTRY/$1"
}

push_image() {
  build_image "${@:2}"
  push_built "$1"
}

digest_of() {
  echo "sha256:$(own_skopeo inspect --raw --tls-verify=false \
    --creds "$REGISTRY_USER:$REGISTRY_PASSWORD" "docker://$REGISTRY/$1" | sha256sum | cut -d' ' -f1)"
}

pulls_of() { grep -c "\"GET /v2/$1/blobs/sha256:[0-9a-f]* HTTP/1.1\" 200 " "$TOP/registry/log" || true; }
