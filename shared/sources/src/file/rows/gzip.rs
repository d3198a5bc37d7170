//! Unpacks gzip, and refuses a file that unpacks without end.

use std::io::{self, BufRead, Read, Take};

use flate2::bufread::MultiGzDecoder;

/// Every gzipped file starts with these bytes.
pub const MAGIC_NUMBER: [u8; 2] = [0x1f, 0x8b];

/// Real exports unpack to about twenty times their size.
const MAX_EXPANSION: u64 = 500;
/// A small file can be very repetitive, so any file may unpack to this much more.
const ALWAYS_ALLOWED_BYTES: u64 = 64 << 20;

/// A reader of the unpacked bytes.
pub struct BoundedGzip<R> {
    /// The `Take` never ends the file. It is there to count the packed bytes.
    decoder: MultiGzDecoder<Take<R>>,
    unpacked_bytes: u64,
}

impl<R: BufRead> BoundedGzip<R> {
    pub fn new(packed: R) -> Self {
        Self {
            decoder: MultiGzDecoder::new(packed.take(u64::MAX)),
            unpacked_bytes: 0,
        }
    }
}

impl<R: BufRead> Read for BoundedGzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer).map_err(|error| {
            io::Error::other(format!("its gzip is damaged ({error}). Copy it again"))
        })?;
        self.unpacked_bytes += length as u64;
        let packed_bytes = u64::MAX - self.decoder.get_ref().limit();
        if self.unpacked_bytes > packed_bytes * MAX_EXPANSION + ALWAYS_ALLOWED_BYTES {
            return Err(io::Error::other(format!(
                "it unpacks to over {MAX_EXPANSION} times its size. If that is right, unpack it \
                 first"
            )));
        }
        Ok(length)
    }
}
