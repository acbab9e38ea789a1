title: URIs, digests and sizes fit the files that were published
profile: package
fixture: odd-files
probe: packages
snapshot: uris
