title: Each version has its own index, only skills/N/SKILL.md declares a skill, and a registry works
profile: package
fixture: newcomers
probe: versions
snapshot: publish-messages
