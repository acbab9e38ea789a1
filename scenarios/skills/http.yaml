title: Headers mirror the body, and foreign origins are turned away
probe: questions
checks:
  - ask: headers
  - ask: http
snapshot: http
