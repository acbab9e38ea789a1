title: An admin can turn the flag on for experimenters, and for nobody else
profile: package
fixture: newcomers
views:
  not-yet: { as: alice, after: [{ op: join-experiments, user: alice }] }
  experimenter: { as: alice, after: [{ op: set-audience, on: true }] }
  outsider: { as: bob }
  no-longer: { as: alice, after: [{ op: set-audience, on: false }] }
probe: surface
checks:
  - open: { rule: pkg.flag.3, views: [experimenter] }
  - closed: { rule: pkg.flag.3, views: [not-yet, outsider, no-longer] }
