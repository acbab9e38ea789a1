title: Declaring and non-declaring requests do not leak into each other
profile: package
fixture: two-owners
probe: interleave
