#!/bin/sh
# A guest's first process. The kernel hands it unknown arguments, such as cgroups=v1, as variables.
set -e
export PATH=/usr/local/bin:/usr/bin:/usr/sbin

busybox mount -t proc proc /proc
busybox --install -s /usr/bin
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
chmod 1777 /tmp /var/tmp
hostname guest
ip link set lo up

if [ "${cgroups-}" = v1 ]; then
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for controllers in cpu,cpuacct pids; do
        mkdir /sys/fs/cgroup/$controllers
        mount -t cgroup -o $controllers cgroup /sys/fs/cgroup/$controllers
    done
    mkdir /sys/fs/cgroup/systemd
    mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd
else
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
fi

/guest/job
