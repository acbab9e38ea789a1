title: The flag is off by default, and a change affects that user alone
profile: package
fixture: newcomers
views:
  new-user: { as: alice }
  turned-on: { as: alice, flag: true }
  bystander: { as: bob }
  turned-off: { as: alice, flag: false }
probe: surface
checks:
  - closed: { rule: pkg.flag.1, views: [new-user, bystander, turned-off] }
  - open: { rule: pkg.flag.1, views: [turned-on] }
