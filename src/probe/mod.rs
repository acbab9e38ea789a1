//! Sends requests and gathers what comes back. Judges nothing.

mod client;
mod content;
pub mod doors;
mod entry;
mod listing;
pub mod near_miss;
pub mod opening;
mod pages;
pub mod search;
pub mod surface;
pub mod survey;
pub mod uri;
pub mod visit;

pub use client::{Client, Context};
pub use content::{Content, Read};
pub use entry::{Entry, Manifest, whole_number};
pub use listing::Listing;
pub use pages::{Pages, Paging};

/// A name that no target has, for URIs, methods and packages that must not exist.
pub const INVENTED: &str = "skillproof-no-such-thing";
