title: The server declares the extension, and what it depends on
probe: opening
snapshot: surface
