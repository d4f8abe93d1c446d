//! A custom or tar archive, in a file and on a pipe.

#![no_main]

const TAR_BLOCK: usize = 512;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut bytes = input.to_vec();
    // Or no change to a tar header would get past its checksum.
    for header in bytes.chunks_exact_mut(TAR_BLOCK).filter(|block| &block[257..262] == b"ustar") {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().map(|&byte| u32::from(byte)).sum();
        header[148..155].copy_from_slice(format!("{sum:07o}").as_bytes());
    }
    pghaul_fuzz::read_bytes(&bytes);
});
