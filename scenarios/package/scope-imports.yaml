title: An imported package shows under the importer's name, and a deleted one not at all
profile: package
fixture: imports
probe: doors
snapshot: scope-imports
