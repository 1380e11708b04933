#!/bin/sh
# Runs the script, and gives the verdict that the host is waiting for.
export PATH=/usr/local/bin:/usr/bin:/usr/sbin HOME=/root TERM=dumb TALLY_GUEST=1
exec </dev/null >/dev/console 2>&1
cd /root
sh /guest/script
printf '\ntally-guest-verdict: %s\n' $?
# The host ends the guest.
sleep 60
