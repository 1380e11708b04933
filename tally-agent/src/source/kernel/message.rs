//! Splits the bytes of a message into its header and its text.

use anyhow::{Context, Result};
use bytemuck::{Pod, try_from_bytes};
use tally_common::message::{Fork, Image, Kind, Report, Thread};

use crate::event::Text;

#[derive(Clone, Copy, Debug)]
pub enum Message<'a> {
    Fork(&'a Fork),
    Image(&'a Image, ImageText<'a>),
    /// With the cgroup.
    Exit(&'a Report, RawPath<'a>),
    ExitOutOfScope(&'a Report),
    /// With the cgroup.
    Thread(&'a Thread, RawPath<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct ImageText<'a> {
    pub exe: RawPath<'a>,
    pub cwd: RawPath<'a>,
    pub argv: &'a [u8],
}

/// A path as the probes walk it: from the last name to the root, each ended by a NUL.
#[derive(Clone, Copy, Debug)]
pub struct RawPath<'a>(pub &'a [u8]);

impl<'a> Message<'a> {
    /// `bytes` must be aligned to 8, as a ring's records are.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::try_parse(bytes).context("the probes sent a malformed message")
    }

    fn try_parse(bytes: &'a [u8]) -> Option<Self> {
        Some(match *split::<Kind>(bytes)?.0 {
            Kind::FORK => Self::Fork(split(bytes)?.0),
            Kind::EXEC | Kind::LATE_IMAGE => {
                let (image, text) = split::<Image>(bytes)?;
                let (exe, text) = text.split_at_checked(image.exe_length as usize)?;
                let (cwd, argv) = text.split_at_checked(image.cwd_length as usize)?;
                Self::Image(image, ImageText { exe: RawPath(exe), cwd: RawPath(cwd), argv })
            }
            Kind::EXIT => split(bytes).map(|(report, text)| Self::Exit(report, RawPath(text)))?,
            Kind::EXIT_OUT_OF_SCOPE => Self::ExitOutOfScope(split(bytes)?.0),
            _ => return None,
        })
    }
}

pub(super) fn split<H: Pod>(bytes: &[u8]) -> Option<(&H, &[u8])> {
    let (header, text) = bytes.split_at_checked(size_of::<H>())?;
    Some((try_from_bytes(header).ok()?, text))
}

impl RawPath<'_> {
    /// `None` if the probes could not capture it.
    pub fn to_text(self) -> Option<Text> {
        let names: Vec<_> = self.0.strip_suffix(b"\0")?.rsplit(|&byte| byte == 0).collect();
        let path = if names == [b""] { b"/".to_vec() } else { names.join(&b'/') };
        Some(String::from_utf8_lossy(&path).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_turned_round() {
        let text = |raw: &[u8]| RawPath(raw).to_text();
        assert_eq!(text(b"true\0bin\0\0").unwrap(), "/bin/true");
        assert_eq!(text(b"\0").unwrap(), "/");
        assert_eq!(text(b"memfd:a\0").unwrap(), "memfd:a");
        assert_eq!(text(b"\x80b\0\0").unwrap(), "/\u{fffd}b");
        assert_eq!(text(b""), None);
    }

    #[test]
    fn any_bytes_parse_or_are_refused() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut parsed = 0;
        for _ in 0..20_000 {
            let mut words: Vec<u64> = (0..80).map(|_| random.u64(..64)).collect();
            words[0] = random.u64(..9) | random.u64(..700) << 32;
            let bytes = &bytemuck::cast_slice(&words)[..random.usize(..640)];
            if let Ok(message) = Message::parse(bytes) {
                parsed += 1;
                if let Message::Image(_, ImageText { exe, cwd, argv }) = message {
                    let text = exe.0.len() + cwd.0.len() + argv.len();
                    assert_eq!(size_of::<Image>() + text, bytes.len());
                }
            }
        }
        assert!((3_000..15_000).contains(&parsed), "{parsed}");
    }
}
