//! Undoes what logrotate and editors do to a file.

use std::io::{self, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The text of a stream that may be gzip or zstd, and may start with a byte-order mark.
pub fn decode<'a>(mut input: impl Read + Send + 'a) -> io::Result<impl Read + Send + 'a> {
    let mut magic = Vec::new();
    input.by_ref().take(4).read_to_end(&mut magic)?;
    let whole = Cursor::new(magic.clone()).chain(input);
    let buffered = |input| BufReader::with_capacity(128 << 10, input);
    let plain: Box<dyn Read + Send> = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(whole))),
        // The second is a skippable frame, with which pzstd begins.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Box::new(zstd::Decoder::with_buffer(buffered(whole))?)
        }
        [0xfd, b'7', b'z', b'X'] | [b'B', b'Z', b'h', _] | [b'P', b'K', 3, 4] => {
            return Err(io::Error::other("it is xz, bzip2 or zip, and tally reads gzip and zstd"));
        }
        _ => Box::new(whole),
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain))
}
