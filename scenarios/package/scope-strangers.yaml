title: Through every door, a stranger's package looks like one that never existed
profile: package
fixture: two-owners
probe: doors
