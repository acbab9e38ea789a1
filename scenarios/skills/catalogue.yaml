title: Every page, skill, file and directory agrees with the others
probe: catalogue
snapshot: entries
