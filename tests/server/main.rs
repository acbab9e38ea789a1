//! `run`, `fuzz`, `serve` and `selftest`, used as a user would.
#![cfg(unix)]

mod audit;
mod baselines;
mod broken;
mod drivers;
mod fuzz;
mod reference;
mod reports;
mod selftest;
mod settings;
mod snapshots;
mod support;
