#!/bin/sh
# Stands between cargo and rustc, and keeps the location of each package out of the probes.
# It would get in twice: in file names, and hashed into symbols by `-C metadata`.
[ -n "$CARGO_PKG_NAME" ] || exec "$@"

for argument; do
    shift
    case $argument in
    metadata=*) argument=metadata=$CARGO_PKG_NAME-$CARGO_PKG_VERSION ;;
    esac
    set -- "$@" "$argument"
done
# The linker finds tally's own files under this name, so the verifier's log quotes their lines.
exec "$@" "--remap-path-prefix=$CARGO_MANIFEST_DIR=../$CARGO_PKG_NAME" \
    ${OUT_DIR:+"--remap-path-prefix=$OUT_DIR=generated"}
