//! How a result may be cached.

use super::whole_number;
use crate::wire::Exchange;
use crate::wire::json::field;

/// A run keeps these for every file, so they have no padding.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed)]
pub struct CacheHints {
    pub is_public: Option<bool>,
    /// One more than `ttlMs`, which leaves zero to stand for its absence.
    ttl: Option<std::num::NonZeroU64>,
}

impl CacheHints {
    pub fn of(exchange: &Exchange) -> Self {
        let Some(result) = exchange.result() else { return Self::default() };
        Self {
            is_public: field(result, "cacheScope").as_str().map(|scope| scope == "public"),
            ttl: whole_number(field(result, "ttlMs")).and_then(|ms| ms.saturating_add(1).try_into().ok()),
        }
    }

    pub fn ttl_ms(self) -> Option<u64> {
        self.ttl.map(|ttl| ttl.get() - 1)
    }

    /// The most that either allows a cache.
    pub fn widest(self, other: Self) -> Self {
        Self { is_public: self.is_public.max(other.is_public), ttl: self.ttl.max(other.ttl) }
    }
}
