//! The user on whose behalf root runs a command.

use std::ffi::CString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use nix::unistd::{self, Gid, Uid, User};

pub struct Account {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
    /// Absent for an id that the user database does not know.
    entry: Option<User>,
}

impl Account {
    /// The named user, else the one who invoked sudo, else nobody in particular.
    pub fn choose(name: Option<&str>) -> Result<Option<Self>> {
        if let Some(name) = name {
            let entry = match name.parse() {
                Ok(uid) => User::from_uid(Uid::from_raw(uid))?,
                Err(_) => User::from_name(name)?,
            };
            let entry = entry.with_context(|| format!("there is no user {name}"))?;
            return Self::new(entry.uid, entry.gid, Some(entry)).map(Some);
        }
        let Some(uid) = sudo_id("SUDO_UID")?.map(Uid::from_raw) else { return Ok(None) };
        let entry = User::from_uid(uid)?;
        let gid = sudo_id("SUDO_GID")?.map(Gid::from_raw).or(entry.as_ref().map(|it| it.gid));
        Self::new(uid, gid.context("SUDO_UID is set, but SUDO_GID is not")?, entry).map(Some)
    }

    fn new(uid: Uid, gid: Gid, entry: Option<User>) -> Result<Self> {
        let groups = match &entry {
            Some(entry) => unistd::getgrouplist(&CString::new(entry.name.as_str())?, gid)?,
            None => vec![gid],
        };
        Ok(Self { uid, gid, groups, entry })
    }

    /// Makes the command run as this user, with no way back to root.
    pub fn assign(&self, command: &mut Command) {
        if let Some(User { name, dir, .. }) = &self.entry {
            command.env("USER", name).env("LOGNAME", name).env("HOME", dir);
        }
        let (uid, gid, groups) = (self.uid, self.gid, self.groups.clone());
        let switch = move || {
            unistd::setgroups(&groups)?;
            unistd::setgid(gid)?;
            Ok(unistd::setuid(uid)?)
        };
        // SAFETY: between fork and exec it makes three system calls and allocates nothing.
        unsafe { command.pre_exec(switch) };
    }

    /// Does something with this user's rights alone, such as opening a path that they chose.
    pub fn act<T>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let (uid, gid, groups) = (unistd::geteuid(), unistd::getegid(), unistd::getgroups()?);
        unistd::setgroups(&self.groups)?;
        unistd::setegid(self.gid)?;
        unistd::seteuid(self.uid)?;
        let result = action();
        unistd::seteuid(uid)?;
        unistd::setegid(gid)?;
        unistd::setgroups(&groups)?;
        result
    }
}

fn sudo_id(variable: &str) -> Result<Option<u32>> {
    let id = std::env::var(variable).ok().map(|text| text.parse());
    id.transpose().with_context(|| format!("{variable} is not a number"))
}
