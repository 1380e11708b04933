#!/bin/sh
# Installs the named packages without starting their services: acct's, for one, would begin
# logging every process of the host.
set -eu

policy=/usr/sbin/policy-rc.d
saved=$policy.before-tally
restore() {
    rm -f $policy
    if [ -e $saved ]; then mv $saved $policy; fi
}
if [ -e $policy ] && [ ! -e $saved ]; then mv $policy $saved; fi
trap restore EXIT
trap 'exit 1' HUP INT TERM
printf '#!/bin/sh\nexit 101\n' >$policy
chmod 755 $policy

export DEBIAN_FRONTEND=noninteractive
# An unrelated source may be out of reach; the install says if that matters.
apt-get update -qq || true
apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=600 "$@" >/dev/null
