title: Each request stands on its own _meta, and junk does no harm
probe: questions-apart
checks:
  - ask: request-meta
  - ask: junk
snapshot: request-meta
