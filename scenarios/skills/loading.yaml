title: Awkward but ordinary skills come out as they went in, and invalid ones do not
fixture: awkward
probe: load
