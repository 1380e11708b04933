//! The host's names for user ids.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use nix::unistd::{Uid, User};

use crate::event::Text;

/// A user namespace can run through any number of ids.
const MAX_CACHED: usize = 4096;

/// How soon a new or renamed account shows.
const LIFETIME: Duration = Duration::from_secs(60);

/// A bounded cache over the system's user database.
#[derive(Default)]
pub struct Users {
    names: HashMap<u32, (Option<Text>, Instant)>,
}

impl Users {
    pub fn name(&mut self, uid: u32) -> Option<Text> {
        if let Some((name, _)) = self.names.get(&uid).filter(|(_, at)| at.elapsed() < LIFETIME) {
            return name.clone();
        }
        if self.names.len() >= MAX_CACHED {
            self.names.clear();
        }
        keep_to_built_in_name_services();
        let name = User::from_uid(Uid::from_raw(uid)).ok().flatten().map(|user| user.name.into());
        self.names.insert(uid, (name.clone(), Instant::now()));
        name
    }
}

/// A static glibc crashes in the host's name-service modules; only `files` and `dns` are built
/// into it. Call this before looking up any user, group or host.
pub fn keep_to_built_in_name_services() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| {
            for database in [c"passwd", c"group", c"initgroups", c"hosts"] {
                let services = if database == c"hosts" { c"files dns" } else { c"files" };
                // SAFETY: declared as in <nss.h>; both strings are NUL-terminated and static.
                unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_known_users_only() {
        let mut users = Users::default();
        for _ in 0..2 {
            assert_eq!(users.name(0).as_deref(), Some("root"));
            assert_eq!(users.name(3_999_999_999), None);
        }
    }
}
