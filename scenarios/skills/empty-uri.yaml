title: An empty string names no skill
probe: request
request:
  method: skills/get
  params: { uri: "" }
checks:
  - error: -32602
