title: Each advertised version is served, and sessions begin and end properly
probe: legacy
snapshot: legacy-lane
