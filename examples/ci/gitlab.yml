# Add to .gitlab-ci.yml. Replace the repository, and the image and commands that install and start your server.
install-skillproof:
  stage: build
  image: rust:1.95-bookworm
  variables:
    SKILLPROOF_REPOSITORY: https://example.com/OWNER/skillproof.git
  script:
    - cargo install --locked --git "$SKILLPROOF_REPOSITORY" --root .skillproof
  # cargo builds again only if the repository has moved on.
  cache:
    key: skillproof
    paths: [.skillproof]
  artifacts:
    paths: [.skillproof/bin]
    expire_in: 1 day

skills:
  stage: test
  image: node:22-bookworm
  needs: [install-skillproof]
  before_script:
    - npm ci
  # With `parallel: N` on this job, each copy takes a shard.
  script:
    - >-
      .skillproof/bin/skillproof run
      --stdio 'node server.mjs skills stdio'
      --expected-failures baseline.yaml
      --snapshots snapshots
      --shard "${CI_NODE_INDEX:-1}/${CI_NODE_TOTAL:-1}"
      --report junit=junit.xml
      --report html=report.html
  artifacts:
    when: always
    paths: [report.html, snapshots/*.snap.new]
    reports:
      junit: junit.xml
