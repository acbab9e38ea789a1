title: Every closed cell looks like a server without the extension, and the open one adds only that
profile: package
fixture: two-owners
views:
  baseline: { as: alice, flag: false, declares: false }
  flag-off: { as: alice, flag: false, declares: true }
  legacy-baseline: { as: alice, flag: false, declares: false, lane: legacy }
  legacy-flag-off: { as: alice, flag: false, declares: true, lane: legacy }
  capability-off: { as: alice, flag: true, declares: false }
  open: { as: alice, flag: true, declares: true }
  legacy-capability-off: { as: alice, flag: true, declares: false, lane: legacy }
  legacy-declaring: { as: alice, flag: true, declares: true, lane: legacy }
probe: surface
checks:
  - same-surface: [baseline, flag-off, capability-off]
  - same-surface: [legacy-baseline, legacy-flag-off, legacy-capability-off, legacy-declaring]
  - adds-only-the-extension: [capability-off, open]
snapshot: gate-cells
