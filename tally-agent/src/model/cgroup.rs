//! What a cgroup's path says about containers, pods and systemd units.

use crate::event::{Placement, Text};

/// The kinds of systemd unit that own processes. Slices only group them.
const UNIT_SUFFIXES: [&str; 5] = [".service", ".scope", ".socket", ".mount", ".swap"];

/// Of v1's controllers, the one that both systemd and container runtimes use for everything.
pub const V1_CONTROLLER: &str = "pids";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hierarchy {
    V2,
    V1,
}

impl Hierarchy {
    pub fn describe(self) -> &'static str {
        match self {
            Self::V2 => "v2 is mounted",
            Self::V1 => "v1 alone is mounted: records name cgroups, but --cgroup needs v2",
        }
    }
}

/// The path that counts in /proc/PID/cgroup, which lists v2 only once somebody has mounted it.
pub fn membership(lines: &str) -> Option<(Hierarchy, &str)> {
    let path_under = |wanted| {
        lines.split('\n').find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|controller| controller == wanted).then_some(path)
        })
    };
    let v2 = path_under("").map(|path| (Hierarchy::V2, path));
    v2.or_else(|| Some((Hierarchy::V1, path_under(V1_CONTROLLER)?)))
}

/// Reads a cgroup path such as `/system.slice/docker-ID.scope`.
pub fn placement(path: &str) -> Placement {
    let names = || path.split('/');
    let mut under_kubepods = names().skip_while(|name| !name.contains("kubepods"));
    Placement {
        cgroup: Some(path.into()),
        container_id: names().rev().find_map(container_id).map(Text::new),
        pod_uid: under_kubepods.find_map(pod_uid),
        unit: unit(path).map(Text::new),
    }
}

/// `ID`, `RUNTIME-ID`, `RUNTIME-ID.scope` or `SLICE:RUNTIME:ID`.
fn container_id(name: &str) -> Option<&str> {
    let name = name.strip_suffix(".scope").unwrap_or(name);
    if let Some(lxc_name) = name.strip_prefix("lxc.payload.") {
        return Some(lxc_name);
    }
    let (runtime, id) = name.rsplit_once(['-', ':']).unwrap_or(("", name));
    // ECS names a container by its task's id and a number.
    if is_hex(runtime, 32) && id.parse::<u64>().is_ok() {
        return Some(name);
    }
    // conmon watches a container from outside it.
    (is_hex(id, 64) && !runtime.ends_with("conmon")).then_some(id)
}

/// `podUID`, or `kubepods-QOS-podUID.slice` with underscores for dashes.
fn pod_uid(name: &str) -> Option<Text> {
    let (_, rest) = name.split(['.', ':']).next()?.rsplit_once("pod")?;
    let uid = rest.replace('_', "-");
    // A static pod's uid is a hash, without dashes.
    is_hex(&uid.replace('-', ""), 32).then(|| uid.into())
}

/// The innermost unit of this host: a user's manager counts, one inside a container does not.
fn unit(path: &str) -> Option<&str> {
    let mut unit = None;
    for name in path.split('/').filter(|name| !name.is_empty() && !name.ends_with(".slice")) {
        if !UNIT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) {
            break;
        }
        // systemd puts `_` before a name that could clash with a kernel file.
        unit = Some(name.strip_prefix('_').unwrap_or(name));
        if !name.starts_with("user@") {
            break;
        }
    }
    unit
}

fn is_hex(text: &str, len: usize) -> bool {
    text.len() == len && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    const UID: &str = "0f3c9a1e-77b2-4c55-9d10-5e6f7a8b9c0d";

    fn read(path: &str) -> Placement {
        let path = path.replace("POD_", &UID.replace('-', "_")).replace("POD", UID);
        placement(&path.replace("ID", &"1a".repeat(32)).replace("OUTER", &"2b".repeat(32)))
    }

    #[test]
    fn v2_is_preferred_and_v1_stands_in_for_it() {
        let v1 = "3:cpu,pids:/a:b\n1:name=systemd:/c\n";
        assert_eq!(membership(v1), Some((Hierarchy::V1, "/a:b")));
        assert_eq!(membership(&format!("{v1}0::/d\n")), Some((Hierarchy::V2, "/d")));
        assert_eq!(membership("1:name=systemd:/c\n"), None);
    }

    #[test]
    fn finds_the_innermost_container_and_the_outermost_pod() {
        for (path, in_pod) in [
            ("/system.slice/docker-ID.scope", false),
            ("/docker/ID", false),
            ("/system.slice/x.slice:cri-containerd:ID", false),
            ("/machine.slice/libpod-ID.scope/container", false),
            ("/crio-ID.scope", false),
            ("/docker/OUTER/docker/ID", false),
            ("/podPOD/ID", false),
            ("/kubepods/burstable/podPOD/ID", true),
            ("/kubepods.slice/kubepods-podPOD_.slice/cri-containerd-ID.scope", true),
            ("/system.slice/kubepods-burstable-podPOD_.slice:cri-containerd:ID", true),
            ("/kubepods/podPOD/OUTER/kubepods/pod11111111-2222-3333-4444-555555555555/ID", true),
        ] {
            let found = read(path);
            assert_eq!(found.container_id, Some("1a".repeat(32).into()), "{path}");
            assert_eq!(found.pod_uid.as_deref(), in_pod.then_some(UID), "{path}");
        }
    }

    #[test]
    fn monitors_and_services_are_not_containers() {
        for path in ["/crio-conmon-ID.scope", "/libpod-conmon-ID.scope", "/docker.service", "/"] {
            assert_eq!(read(path).container_id, None, "{path}");
        }
    }

    #[test]
    fn names_the_unit_that_this_host_knows() {
        for (path, unit) in [
            ("/system.slice/cron.service", Some("cron.service")),
            ("/system.slice/systemd-udevd.service/udev", Some("systemd-udevd.service")),
            ("/user.slice/user@7.service/app.slice/editor.scope", Some("editor.scope")),
            ("/machine.slice/vm.scope/system.slice/cron.service", Some("vm.scope")),
            ("/docker/ID/system.slice/cron.service", None),
            ("/system.slice", None),
        ] {
            assert_eq!(read(path).unit.as_deref(), unit, "{path}");
        }
    }
}
