title: In every cell, search finds a skill and opens its files
profile: package
fixture: odd-files
views:
  baseline: { as: alice, flag: false, declares: false }
  flag-off: { as: alice, flag: false, declares: true }
  legacy-baseline: { as: alice, flag: false, declares: false, lane: legacy }
  legacy-flag-off: { as: alice, flag: false, declares: true, lane: legacy }
  capability-off: { as: alice, flag: true, declares: false }
  open: { as: alice, flag: true, declares: true }
  legacy-capability-off: { as: alice, flag: true, declares: false, lane: legacy }
  legacy-declaring: { as: alice, flag: true, declares: true, lane: legacy }
probe: search
snapshot: search-fallback
