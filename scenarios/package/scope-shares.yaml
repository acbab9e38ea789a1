title: Accepted shares show; pending and revoked ones, and those with a similar name, do not
profile: package
fixture: shares
probe: doors
snapshot: scope-shares
