//! File paths, from the root of the process's own mount namespace.

use tally_common::layout::Field;
use tally_common::message::{MAX_PATH, MAX_PATH_DEPTH};

use super::{Task, Typed, offset, peek};
use crate::emit::Scratch;

/// How many names are walked by plain loads, at a third of the cost, before helpers take over.
const TYPED_NAMES: usize = 16;

/// A `struct path`, as bare addresses: past a mount point the verifier cannot follow the types.
#[derive(Clone, Copy)]
pub struct Path {
    public_mount: u64,
    dentry: u64,
}

/// A `struct path` whose types the verifier knows.
#[derive(Clone, Copy)]
pub struct TypedPath {
    public_mount: Typed,
    dentry: Typed,
}

impl Path {
    #[inline(always)]
    pub(super) fn of_file_at(file: u64) -> Self {
        Self { public_mount: peek(file, Field::FileMount), dentry: peek(file, Field::FileDentry) }
    }

    /// Appends the path, or nothing if it is past the limits.
    #[inline(always)]
    pub fn push(self, text: &mut Scratch) {
        self.push_rest(text, text.length());
    }

    /// Completes a path whose first names were appended from `start` on.
    #[inline(never)]
    fn push_rest(self, text: &mut Scratch, start: u64) {
        let mut mount = self.public_mount.wrapping_sub(offset(Field::MountPublic).into());
        let (mut dentry, mut mount_root) = (self.dentry, peek::<u64>(mount, Field::MountRoot));
        for _ in 0..MAX_PATH_DEPTH {
            if dentry == mount_root {
                let above: u64 = peek(mount, Field::MountParent);
                if above == mount {
                    return text.push_root();
                }
                dentry = peek(mount, Field::MountPoint);
                mount = above;
                mount_root = peek(mount, Field::MountRoot);
                continue;
            }
            if !text.push_name(peek(dentry, Field::DentryName))
                || text.length() - start > MAX_PATH as u64
            {
                break;
            }
            let parent: u64 = peek(dentry, Field::DentryParent);
            // A file in no directory, such as a memfd, has a name but no root.
            if parent == dentry {
                return;
            }
            dentry = parent;
        }
        text.truncate(start);
    }
}

impl TypedPath {
    #[inline(always)]
    pub(super) fn read(holder: Typed, mount: Field, dentry: Field) -> Option<Self> {
        Some(Self { public_mount: holder.follow(mount)?, dentry: holder.follow(dentry)? })
    }

    /// Appends the path and returns its length, which is 0 if it is past the limits.
    #[inline(always)]
    pub fn push(self, text: &mut Scratch) -> u32 {
        let (start, mut dentry) = (text.length(), self.dentry);
        let mount_root = self.public_mount.follow(Field::PublicMountRoot);
        for _ in 0..TYPED_NAMES {
            let Some(parent) = dentry.follow(Field::DentryParent) else { break };
            if Some(dentry) == mount_root || parent == dentry {
                break;
            }
            if !text.push_name(dentry.read(Field::DentryName)) {
                text.truncate(start);
                return 0;
            }
            dentry = parent;
        }
        Path { public_mount: self.public_mount.address(), dentry: dentry.address() }
            .push_rest(text, start);
        (text.length() - start) as u32
    }
}

impl Task {
    #[inline(always)]
    pub fn cwd(self) -> Option<TypedPath> {
        TypedPath::read(self.0.follow(Field::TaskFs)?, Field::FsCwdMount, Field::FsCwdDentry)
    }
}
