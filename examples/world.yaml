# For `skillproof serve --world`: Bob has accepted a share of Alice's package, and Carol has the flag off.
users:
  alice: { token: alice-token, flag: true }
  bob: { token: bob-token, flag: true }
  carol: { token: carol-token }
packages:
  "@alice/notes": { skills: [summarise] }
  "@carol/recipes": { skills: [roast] }
steps:
  - { op: share, package: "@alice/notes", user: bob }
  - { op: accept, package: "@alice/notes", user: bob }
