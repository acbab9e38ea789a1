title: No read leaves its skill, and entries follow the files
probe: change
