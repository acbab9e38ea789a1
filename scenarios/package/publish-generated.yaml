title: Generated skills round-trip exactly, or are refused for the right rule
profile: package
fixture: newcomers
probe: generated
