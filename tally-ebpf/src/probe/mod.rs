//! The programs, one file per moment in a process's life.

mod census;
mod exec;
mod exit;
mod fault;
mod fork;
mod switch;
