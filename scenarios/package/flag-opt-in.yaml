title: The opt-in POST turns the flag on, for the signed-in user alone
profile: package
fixture: newcomers
views:
  opted-in: { as: alice, after: [{ op: opt-in, user: alice }] }
  bystander: { as: bob }
probe: surface
checks:
  - open: { rule: pkg.flag.2, views: [opted-in] }
  - closed: { rule: pkg.flag.2, views: [bystander] }
