//! File paths, from the root of the process's own mount namespace.

use tally_common::layout::Field;
use tally_common::message::{MAX_PATH, MAX_PATH_DEPTH};

use super::{Task, Typed, offset, peek};
use crate::emit::Scratch;

/// A `struct path`, as bare addresses: the walk leaves the types that the verifier can follow.
#[derive(Clone, Copy)]
pub struct Path {
    public_mount: u64,
    dentry: u64,
}

impl Path {
    pub(super) const NONE: Self = Self { public_mount: 0, dentry: 0 };

    #[inline(always)]
    pub(super) fn of_file(file: Typed) -> Self {
        Self::read(file, Field::FileMount, Field::FileDentry)
    }

    #[inline(always)]
    fn read(holder: Typed, mount: Field, dentry: Field) -> Self {
        Self { public_mount: peek(holder.address(), mount), dentry: peek(holder.address(), dentry) }
    }

    /// Appends the path and returns its length, which is 0 if it is past the limits.
    #[inline(always)]
    pub fn push(self, text: &mut Scratch) -> u32 {
        let start = text.length();
        let mount = self.public_mount.wrapping_sub(offset(Field::MountPublic).into());
        if !push_names(text, mount, self.dentry, start + MAX_PATH as u64) {
            text.truncate(start);
        }
        (text.length() - start) as u32
    }
}

#[inline(never)]
fn push_names(text: &mut Scratch, mut mount: u64, mut dentry: u64, limit: u64) -> bool {
    let mut mount_root: u64 = peek(mount, Field::MountRoot);
    for _ in 0..MAX_PATH_DEPTH {
        if dentry == mount_root {
            let above: u64 = peek(mount, Field::MountParent);
            if above == mount {
                text.push_root();
                return true;
            }
            dentry = peek(mount, Field::MountPoint);
            mount = above;
            mount_root = peek(mount, Field::MountRoot);
            continue;
        }
        if !text.push_name(peek(dentry, Field::DentryName)) || text.length() > limit {
            return false;
        }
        let parent: u64 = peek(dentry, Field::DentryParent);
        // A file in no directory, such as a memfd, has a name but no root.
        if parent == dentry {
            return true;
        }
        dentry = parent;
    }
    false
}

impl Task {
    #[inline(always)]
    pub fn cwd(self) -> Option<Path> {
        Some(Path::read(self.0.follow(Field::TaskFs)?, Field::FsCwdMount, Field::FsCwdDentry))
    }
}
