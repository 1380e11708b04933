//! tally's kernel probes. `cargo xtask ebpf` builds them.
#![no_std]
#![no_main]
#![feature(asm_experimental_arch)]

mod accounts;
mod atomic;
mod describe;
mod emit;
mod kernel;
mod maps;
mod probe;
mod scope;

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

/// The verifier refuses a program that can reach this loop.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
