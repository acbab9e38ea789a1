title: Valid skills publish; a malformed one is refused, and the previous version stays served
profile: package
fixture: awkward
probe: publish
