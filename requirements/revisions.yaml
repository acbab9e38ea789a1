# The revisions of the skills extension, oldest first. `cacheable` tells the reference server
# which of the extension's results carry cache hints; the checks read the `since` column instead.
- name: sep
  summary: SEP-2640 as accepted (2026-09-13)
  cacheable: [skills/list]
- name: stable
  summary: The stable specification (2026-09-08 edit)
  cacheable: [skills/list, skills/get]
- name: beta
  summary: The beta schema (2026-10-29); its prose is assumed to equal the stable text
  cacheable: [skills/list, skills/get, resources/directory/read]
