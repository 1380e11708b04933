# Runs in the guest, as a unit of its own.
set -eu
trap 'journalctl --no-pager -n 30 -u tally.service' EXIT
log=/var/log/tally/tally.jsonl

eventually() {
    for _ in $(seq 300); do
        if "$@"; then return; fi
        sleep 0.2
    done
    echo "never held: $*"
    return 1
}

# The unit is ready only once it has attached, so the very next process must be recorded.
serves() {
    systemctl start tally.service
    pid=$(systemctl show --value -p MainPID tally.service)
    test "$(readlink "/proc/$pid/exe")" = "$1"
    sh -c "exit $2" || true
    eventually grep -q "\"type\":\"exit\".*\"unit\":\"job.service\".*\"exit_code\":$2" $log
    echo "the unit runs $1"
}

echo '== .deb'
mkdir -p /var/lib/dpkg/updates /var/lib/dpkg/info
touch /var/lib/dpkg/status
dpkg --force-bad-path --install tally.deb
test -s /usr/share/man/man1/tally-watch.1.gz
test -s /usr/share/bash-completion/completions/tally
printf 'group = "daemon"\nmetrics = 9753\nocaml = true\n' >>/etc/tally/tally.toml
mkdir -p /etc/systemd/system/tally.service.d
printf '[Service]\nWatchdogSec=20\n' >/etc/systemd/system/tally.service.d/watchdog.conf
systemctl daemon-reload
chroot --userspec=65534:65534 / sleep 600 &
serves /usr/bin/tally 41
eventually grep -q '"type":"sample".*"uid":65534.*"exe":"/usr/bin/sleep".*"pss_bytes"' $log
test "$(stat -c '%a %G' $log)" = '640 daemon'
busybox wget -qO- http://127.0.0.1:9753/metrics | grep 'tally_exits_total{unit="job.service"}'
# CAP_CHOWN, CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE and CAP_CHECKPOINT_RESTORE.
grep 'CapPrm:.0000010000080005' "/proc/$pid/status"

fed() { systemctl show --value -p WatchdogTimestampMonotonic tally.service; }
first=$(fed)
is_fed_again() { test "$(fed)" -gt "$first"; }
eventually is_fed_again

mv $log $log.old
systemctl kill --signal=HUP tally.service
eventually grep -qs '"continued":true' $log
head -n 1 $log

systemd-analyze security --no-pager --threshold=30 tally.service >security || { cat security; exit 1; }
tail -n 1 security
test "$(systemctl show --value -p NRestarts tally.service)" = 0
dpkg --force-bad-path --purge tally
tail -n 1 $log | grep '"type":"stop".*"exits_lost":0'
test ! -e /etc/tally/tally.toml

echo '== tarball'
mkdir -p /usr/local
busybox tar -xzf tally.tar.gz -C /usr/local --strip-components=1
install -D -m 644 /usr/local/etc/tally/tally.toml /etc/tally/tally.toml
systemctl daemon-reload
serves /usr/local/bin/tally 42
systemctl stop tally.service

echo '== cargo install'
.cargo/bin/tally watch --duration 1h -o records &
eventually test -s records
sh -c 'exit 43' || true
eventually grep '"exit_code":43' records
kill $!
wait $!
trap - EXIT
