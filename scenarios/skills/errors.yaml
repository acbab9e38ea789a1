title: What does not exist, or is asked for wrongly, gets the right error
probe: questions
checks:
  - ask: unknown-uris
  - ask: cursors
  - ask: json-rpc
snapshot: errors
